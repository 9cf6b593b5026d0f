//go:build !unix

package store

// lockHolder is empty: Windows does not say who holds a lock.
func lockHolder(string) string { return "" }
