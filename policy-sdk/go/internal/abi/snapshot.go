//go:build wasip1

package abi

import "runtime"

// These make allocations escape to the heap.
var (
	plainObject   []byte
	scannedObject []*byte
)

// prepareSnapshot does now what the runtime would otherwise do again in each evaluation.
func prepareSnapshot() {
	// From a heap that is nearly due, every evaluation would start a collection.
	runtime.GC()
	// A collection leaves the allocator without a span for any size.
	for size := 8; size <= 4096; size += max(8, size/16) {
		plainObject, scannedObject = make([]byte, size), make([]*byte, size/8)
	}
	growStack(0)
}

//go:noinline
func growStack(index int) byte {
	var frame [32 << 10]byte
	frame[index] = 1
	return frame[len(frame)-1-index]
}
