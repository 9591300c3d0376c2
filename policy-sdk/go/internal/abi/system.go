//go:build wasip1

package abi

import (
	"encoding/hex"
	"strings"
	"structs"
	"time"
	"unsafe"
)

// system is the memory of the WASI that `stile build` links in, whose wasi.wat has the same layout.
var system struct {
	_             structs.HostLayout
	key           [32]byte
	block         [64]byte
	printedLength uint32
	printed       [4096]byte
}

//go:wasmimport stile:wasi begin
func begin(system unsafe.Pointer, review uint32, now int64)

// beginEvaluation sets the clock, and replaces the random state that every evaluation would otherwise share.
func beginEvaluation() {
	now, err := time.Parse(time.RFC3339, flatString("/now"))
	if err != nil {
		panic("the review has no time")
	}
	seed := flatString("/random")
	if len(seed) != 2*len(system.key) {
		panic("the review has no random bytes")
	}
	if _, err := hex.Decode(system.key[:], []byte(seed)); err != nil {
		panic(err)
	}
	begin(unsafe.Pointer(&system), review, now.UnixNano())
	reseed()
}

func flatString(pointer string) string {
	const tagAndLength = 5
	bytes, _ := Flat(pointer)
	if len(bytes) <= tagAndLength {
		return ""
	}
	return unsafe.String(&bytes[tagAndLength], len(bytes)-tagAndLength)
}

// logPrinted passes on what was written to stdout and stderr.
func logPrinted() {
	if system.printedLength > 0 {
		text := strings.TrimSuffix(string(system.printed[:system.printedLength]), "\n")
		system.printedLength = 0
		tell(func() { reviewLog(review, valid(text)) })
	}
}
