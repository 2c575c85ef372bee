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
	for round := 0; round < 5000000; round++ {
		value = twice(value) // in work
	}
	return value
}

// It has no frame, so once it has panicked its caller is not on the chain of frame pointers.
//
//go:noinline
func load(from *uint64) uint64 {
	return *from
}

//go:noinline
func rescue() {
	recover()
	work(7)
}

//go:noinline
func fail() {
	defer rescue()
	load(nil)
}

func main() {
	println(work(7))
	fail()
}
