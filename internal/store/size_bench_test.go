package store

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/store/storetest"
)

const sizeBatches, sizeBatch = 100, 100

// BenchmarkSize measures by how much a database grows for each row of a gateway,
// and for each audit entry. Calls come 100 ms apart, so none shares an index entry.
func BenchmarkSize(b *testing.B) {
	for name, location := range map[string]func(testing.TB) string{"sqlite": storetest.SQLite, "postgres": storetest.Postgres} {
		measure := func(what string, add func(b *testing.B, s *Store, first int)) {
			b.Run(name+"/"+what, func(b *testing.B) {
				s := open(b, location(b))
				before := databaseBytes(b, s)
				for i := range sizeBatches {
					add(b, s, i*sizeBatch)
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(float64(databaseBytes(b, s)-before)/(sizeBatches*sizeBatch), "bytes/each")
			})
		}
		for _, bodyBytes := range []int{2, 300, 4000} {
			measure(fmt.Sprint("row-with-two-bodies-of-", bodyBytes), func(b *testing.B, s *Store, first int) {
				insert(b, s, gatewayRows(first, bodyBytes)...)
			})
		}
		measure("audit-entry", func(b *testing.B, s *Store, _ int) {
			if err := storetest.Append(b.Context(), s, "default", sizedEvents()...); err != nil {
				b.Fatal(err)
			}
		})
	}
}

func databaseBytes(b *testing.B, s *Store) (n int64) {
	query := s.dialect.pick(sqliteBound, `SELECT pg_database_size(current_database())`)
	if err := s.read(b.Context(), func(t *tx) error { return t.QueryRowContext(b.Context(), query).Scan(&n) }); err != nil {
		b.Fatal(err)
	}
	return n
}

// randomText is too random for PostgreSQL to compress.
func randomText(length int) string {
	var text strings.Builder
	for text.Len() < length {
		text.WriteString(rand.Text())
	}
	return text.String()[:length]
}

func gatewayRows(first, bodyBytes int) (rows []*calllog.Row) {
	body := func() redact.Body { return redact.Stored([]byte(`"` + randomText(bodyBytes-2) + `"`)) }
	const someID = "01K00000000000000000000000"
	for n := first; n < first+sizeBatch; n++ {
		at := epoch.Add(time.Duration(n) * 100 * time.Millisecond)
		rows = append(rows, &calllog.Row{
			ID: call.NewID(at), Time: at, Workspace: "default", Source: calllog.MCP, Server: "shop", KeyID: someID, Client: "agent",
			Session: someID, Tool: fmt.Sprint("tool_", n%10), Effect: call.Read, HTTPStatus: 200, Duration: 1234567, Run: 1200000,
			ResultBytes: int64(bodyBytes), TraceID: fmt.Sprintf("%x", randomText(16)), Records: []string{"order:" + randomText(8)},
			Arguments: body(), Result: body(),
		})
	}
	return rows
}

func sizedEvents() (events []audit.Event) {
	for range sizeBatch / 2 {
		id, digest := call.NewID(time.Now()), audit.Digest(randomText(64))
		events = append(events,
			audit.Event{Kind: audit.Intent, Call: id, Server: "shop", Tool: "refund", Effect: call.Write, Actor: id, Input: digest, Definition: digest},
			audit.Event{Kind: audit.Result, Call: id, Server: "shop", Tool: "refund", Outcome: audit.Succeeded, Response: digest})
	}
	return events
}
