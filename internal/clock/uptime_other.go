//go:build !linux && !darwin

package clock

import "time"

func uptime() time.Duration { return 0 }

func boot() string { return "" }
