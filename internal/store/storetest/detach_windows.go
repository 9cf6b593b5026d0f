package storetest

import (
	"errors"
	"os/exec"
)

func detach(*exec.Cmd) error { return errors.ErrUnsupported }
