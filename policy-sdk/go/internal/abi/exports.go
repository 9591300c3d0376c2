//go:build wasip1

// Package abi speaks wit/policy.wit in the component model's canonical ABI.
//
// The host runs configure once, and starts every evaluation from the memory that it left. It can do so only for a
// module that needs no WASI, so `stile build` links in a small one of its own, which system.go feeds.
package abi

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"unsafe"
)

// Guest is what the host calls.
type Guest struct {
	// Describe gives the description as JSON.
	Describe func() string
	// Configure takes the settings as JSON, and gives what setup.narrow is told, or nothing.
	Configure func(settings []byte) (narrowed string, err error)
	// Hook runs "validate", "mutate", "check" or "reconcile".
	Hook func(name string) error
}

var guest Guest

// Register must be called while packages are initialised.
func Register(registered Guest) { guest = registered }

// What an export returns outlives its call, and must not be on a stack, which may move.
var (
	returned     [3]uint32
	returnedText string
)

func giveText(words []uint32, text string) {
	returnedText = valid(text)
	words[0] = uint32(uintptr(unsafe.Pointer(unsafe.StringData(returnedText))))
	words[1] = uint32(len(returnedText))
}

func giveResult(err error) *[3]uint32 {
	returned[0] = 0
	if err != nil {
		returned[0] = 1
		giveText(returned[1:], err.Error())
	}
	return &returned
}

// guarded turns a panic into an error that names its place.
func guarded(run func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic%s: %v", placeOfPanic(), cause)
		}
	}()
	return run()
}

// placeOfPanic is the innermost frame of the policy's own package, if the stack has one.
func placeOfPanic() string {
	callers := make([]uintptr, 64)
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers)])
	for more := true; more; {
		var frame runtime.Frame
		if frame, more = frames.Next(); strings.HasPrefix(frame.Function, "main.") {
			return fmt.Sprintf(" at %s:%d", frame.File[strings.LastIndexByte(frame.File, '/')+1:], frame.Line)
		}
	}
	return ""
}

// The linked module exports these two under the WIT's names, and starts Go's runtime first.

//go:wasmexport stile:describe
func describe() *[3]uint32 {
	giveText(returned[:], guest.Describe())
	return &returned
}

//go:wasmexport stile:configure
func configure(setup uint32) *[3]uint32 {
	defer dropSetup(setup)
	return giveResult(guarded(func() error {
		if !canReseed() {
			return errors.New("this SDK cannot seed the random numbers of " + runtime.Version())
		}
		setupSettings(setup, &answered)
		narrowed, err := guest.Configure(takeGiven())
		if err != nil {
			return err
		}
		if narrowed != "" {
			setupNarrow(setup, valid(narrowed))
		}
		prepareSnapshot()
		return nil
	}))
}

func evaluate(hook string, handle uint32) *[3]uint32 {
	review = handle
	result := giveResult(guarded(func() error {
		beginEvaluation()
		return guest.Hook(hook)
	}))
	logPrinted()
	dropReview(handle)
	return result
}

//go:wasmexport stile:policy/validate@1.0.0#validate
func validate(handle uint32) *[3]uint32 { return evaluate("validate", handle) }

//go:wasmexport stile:policy/mutate@1.0.0#mutate
func mutate(handle uint32) *[3]uint32 { return evaluate("mutate", handle) }

//go:wasmexport stile:policy/check@1.0.0#check
func check(handle uint32) *[3]uint32 { return evaluate("check", handle) }

//go:wasmexport stile:policy/reconcile@1.0.0#reconcile
func reconcile(handle uint32) *[3]uint32 { return evaluate("reconcile", handle) }
