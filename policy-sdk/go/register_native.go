//go:build !wasip1

package policy

import "stile/policy/internal/guest"

// Under `go test` there is no host to register with.
func register(func() string, func(string) (guest.Hooks, error)) {}
