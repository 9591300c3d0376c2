//go:build wasip1

package abi

import _ "unsafe" // For go:linkname.

// The runtime seeds math/rand and its maps once, as it starts, and has no public way to do so again. The linker allows
// these names because `stile build` passes it -checklinkname=0.

//go:linkname globalRand runtime.globalRand
var globalRand struct {
	lock     uintptr
	seed     [32]byte
	state    [38]uint64
	isSeeded bool
}

//go:linkname randinit runtime.randinit
func randinit()

//go:linkname mrandinit runtime.mrandinit
func mrandinit(thread uintptr)

//go:linkname getm runtime.getm
func getm() uintptr

// canReseed is false for a runtime that lays its generator out in another way.
func canReseed() bool {
	return globalRand.isSeeded && globalRand.lock == 0 && globalRand.seed == [32]byte{}
}

func reseed() {
	globalRand.isSeeded = false
	randinit()
	mrandinit(getm())
}
