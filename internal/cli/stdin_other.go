//go:build !linux

package cli

import "io"

func polled(in io.Reader) (_ io.Reader, restore func()) { return in, func() {} }
