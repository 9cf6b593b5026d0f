package admission

import "errors"

// Halt is a failure of the store that no wait will mend: its files or its key
// were lost or replaced. Its text names paths, so it is for the operator.
type Halt struct {
	Cause  error
	Remedy string // whole sentences
}

func (h *Halt) Error() string { return h.Cause.Error() + ". " + h.Remedy }
func (h *Halt) Unwrap() error { return h.Cause }

// IsHalt reports whether err wraps a Halt.
func IsHalt(err error) bool {
	_, ok := errors.AsType[*Halt](err)
	return ok
}

// Gist returns the Halt in err, without the steps that met it, or else err.
func Gist(err error) error {
	if halt, ok := errors.AsType[*Halt](err); ok {
		return halt
	}
	return err
}
