package stdio_test

import (
	"strings"
	"testing"
)

func TestAnswersThatLeaveTogetherFollowTheirRows(t *testing.T) {
	t.Parallel()
	w := connect(t, setup{})
	const rounds, together = 20, 30
	for round := range rounds {
		var replies []string
		for id := round * together; len(replies) < together; id++ {
			w.passes(w.client, toolCall(id, "get", `{}`))
			replies = append(replies, result(id, `{"content":[]}`))
		}
		w.server.send(strings.Join(replies, "\n"))
		for i := range replies {
			w.client.next()
			stats := w.engine.Recorder.Stats()
			if rows, answered := int(stats.Stored)+stats.Queued, round*together+i+1; rows < answered {
				t.Fatalf("%d calls were answered when %d rows were written", answered, rows)
			}
		}
	}
}
