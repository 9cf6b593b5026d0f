package audit

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/decklog/decklog/internal/human"
)

// readText reads the whole of a file that a person saved.
func readText(r io.Reader, limit int64) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(human.NewTextReader(r), limit+1))
	switch {
	case err != nil:
		return nil, err
	case int64(len(text)) > limit:
		return nil, fmt.Errorf("the file is larger than %s", human.Bytes(limit))
	case len(bytes.TrimSpace(text)) == 0:
		return nil, errors.New("the file is empty")
	}
	return text, nil
}
