// Sorts the page's tables, opens histograms, and finds a table's rows in the flame graph above it.
// Follows flame.js in the same script.

function sortBy(heading) {
	const table = heading.closest("table"), ofText = heading.classList.contains("text");
	const sorted = heading.getAttribute("aria-sort");
	const ascending = sorted ? sorted === "descending" : ofText;
	const cell = group => group.rows[0].cells[heading.cellIndex];
	const number = group => Number(cell(group).dataset.value ?? -1);
	const compare = ofText ? (a, b) => cell(a).textContent.localeCompare(cell(b).textContent) :
		(a, b) => number(a) - number(b);

	for (const other of heading.parentNode.cells)
		other.removeAttribute("aria-sort");
	heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
	table.append(...[...table.tBodies].sort(ascending ? compare : (a, b) => compare(b, a)));
}

function highlight(row, pattern) {
	const flame = flameGraphs.find(({ svg }) => row.closest(".event").contains(svg));
	if (flame.input)
		flame.search(pattern);
	return flame.svg.parentNode;
}

function activate(row) {
	const name = row.cells[0].textContent.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
	if (row.closest(".functions")) {
		highlight(row, `/^${name}$/`).scrollIntoView();
		return;
	}
	const opened = row.parentNode.classList.toggle("open");
	if (row.closest(".syscalls"))
		highlight(row, opened ? `/^\\[${name}[:\\]]/` : "");
}

for (const heading of document.querySelectorAll("th"))
	heading.addEventListener("click", () => sortBy(heading));
for (const row of document.querySelectorAll("tr[tabindex]")) {
	row.addEventListener("click", () => activate(row));
	row.addEventListener("keydown", event => event.key === "Enter" && activate(row));
}
