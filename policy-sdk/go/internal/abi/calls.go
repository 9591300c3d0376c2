//go:build wasip1

package abi

import (
	"errors"
	"strings"
	"sync"
	"unicode/utf8"
	"unsafe"
)

var (
	// review is the handle that the running hook was lent.
	review uint32
	// calling is held during a call to the host. The allocator may start a collection and so let another goroutine
	// run, and the host traps if that one calls it too.
	calling sync.Mutex
	// answered is where the host writes the case of an option or a result.
	answered [3]uint32
	// given holds the one string or list that an answer has.
	given []byte
)

//go:wasmexport cabi_realloc
func allocate(_ unsafe.Pointer, _, _, size uint32) unsafe.Pointer {
	given = make([]byte, size)
	return unsafe.Pointer(unsafe.SliceData(given))
}

func takeGiven() []byte {
	bytes := given
	given = nil
	return bytes
}

func tell(call func()) {
	calling.Lock()
	call()
	calling.Unlock()
}

// ask gives the bytes of an answer, and whether its case is the second: some, or an error.
func ask(call func()) ([]byte, bool) {
	calling.Lock()
	defer calling.Unlock()
	call()
	return takeGiven(), uint8(answered[0]) == 1
}

func result(bytes []byte, isError bool) (string, error) {
	if isError {
		return "", errors.New(string(bytes))
	}
	return string(bytes), nil
}

// valid repairs text that was cut within a character, for which the host would trap.
func valid(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
