package insight

import (
	"fmt"

	"github.com/decklog/decklog/internal/record/calllog"
)

// Incomplete tells a reader that a record's timeline may lack this call.
func Incomplete(gap *calllog.Row) string {
	return fmt.Sprintf("This timeline may be incomplete: call %s named more than the %d records that its row keeps.", gap.ID, len(gap.Records))
}
