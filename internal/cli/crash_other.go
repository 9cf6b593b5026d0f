//go:build !unix

package cli

func abortOnCrash() {}
