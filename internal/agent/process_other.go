//go:build !linux && !darwin && !windows

package agent

import "errors"

func inspect(int) (process, error) { return process{}, errors.ErrUnsupported }
