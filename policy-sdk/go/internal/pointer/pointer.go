// Package pointer writes and reads JSON Pointers (RFC 6901).
package pointer

import "strings"

// Join is the pointer to the child key of parent.
func Join(parent, key string) string {
	return parent + "/" + strings.ReplaceAll(strings.ReplaceAll(key, "~", "~0"), "/", "~1")
}

// Keys is the reverse of a series of joins.
func Keys(pointer string) []string {
	keys := strings.Split(pointer, "/")[1:]
	for index, key := range keys {
		keys[index] = strings.ReplaceAll(strings.ReplaceAll(key, "~1", "/"), "~0", "~")
	}
	return keys
}
