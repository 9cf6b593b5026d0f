package telemetry

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/wire"
)

const maxAnswer = 64 << 10

// outcome is what became of one try at a batch.
type outcome struct {
	err    error
	status int // 0 if there was no answer
	retry  bool
	after  time.Duration // the least wait that the collector asks for
}

// readAnswer follows OTLP/HTTP: four statuses are worth another try, and a 200
// can still reject a part of the batch, for good. A reason that repeats one of
// the secrets is left out.
func readAnswer(r *http.Response, secrets []string) outcome {
	body, _ := io.ReadAll(io.LimitReader(r.Body, maxAnswer)) // the status stands without it
	rejected, reason := explanation(r, body)
	if reason == "" || slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(reason, secret) }) {
		reason = ""
	} else {
		reason = ": " + redact.Label(reason)
	}
	failure := fmt.Errorf("the collector answered %d %s%s", r.StatusCode, http.StatusText(r.StatusCode), reason)
	switch r.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return outcome{err: failure, retry: true, after: wire.AskedWait(r.Header)}
	}
	switch {
	case r.StatusCode/100 != 2:
		return outcome{err: failure}
	case rejected:
		return outcome{err: errors.New("the collector rejected a part of a batch" + reason)}
	}
	return outcome{}
}

// explanation reads a success's partial_success, or a failure's Status. The
// generated types of the first would link gRPC.
func explanation(r *http.Response, body []byte) (rejected bool, reason string) {
	switch kind := r.Header.Get("Content-Type"); {
	case strings.HasPrefix(kind, "application/json"):
		var answer struct {
			Message string `json:"message"`
			Partial struct {
				Spans   jsontext.Value `json:"rejectedSpans"` // a number, quoted or not
				Points  jsontext.Value `json:"rejectedDataPoints"`
				Logs    jsontext.Value `json:"rejectedLogRecords"`
				Message string         `json:"errorMessage"`
			} `json:"partialSuccess"`
		}
		_ = json.Unmarshal(body, &answer) // then it explains nothing
		return strings.ContainsAny(string(answer.Partial.Spans)+string(answer.Partial.Points)+string(answer.Partial.Logs), "123456789"), cmp.Or(answer.Partial.Message, answer.Message)
	case kind != "application/x-protobuf":
		return false, ""
	case r.StatusCode/100 == 2:
		body, _ = protowire.ConsumeBytes(protoField(body, 1))
	}
	// Both messages have a number in their first field and a text in their second.
	count, _ := protowire.ConsumeVarint(protoField(body, 1))
	reason, _ = protowire.ConsumeString(protoField(body, 2))
	return count > 0, reason
}

// protoField returns a field's encoded value, or nil.
func protoField(message []byte, want protowire.Number) []byte {
	for {
		number, _, length := protowire.ConsumeField(message)
		if length < 0 {
			return nil
		} else if number == want {
			_, _, tag := protowire.ConsumeTag(message)
			return message[tag:length]
		}
		message = message[length:]
	}
}
