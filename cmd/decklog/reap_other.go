//go:build !linux

package main

func reapOrphans(command func()) { command() }
