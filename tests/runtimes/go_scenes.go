// A Go program that spends its time in a function that is inlined two deep.
package main

func mix(value uint64) uint64 {
	return ((value*value+1)%(value|1000003)*value+7)%(value|999983)*31 + 1 // in mix
}

func twice(value uint64) uint64 {
	return mix(mix(value)) // in twice
}

//go:noinline
func work(value uint64) uint64 {
	for round := 0; round < 10000000; round++ {
		value = twice(value) // in work
	}
	return value
}

func main() {
	println(work(7))
}
