// JavaScript whose legal call chains are known. It prints its pid and its NODE_OPTIONS.
function mix(count) {
  let total = 0;
  for (let i = 0; i < count; i++) total = (total * 31 + i) % 1000003;
  return total;
}

function even(depth) {
  return depth ? odd(depth - 1) + 1 : mix(20000);
}

function odd(depth) {
  return even(depth - 1) + 1;
}

function work() {
  for (let round = 0; round < 2500; round++) even(20);
}

console.log(process.pid, process.env.NODE_OPTIONS);
work();
