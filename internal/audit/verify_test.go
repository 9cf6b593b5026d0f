package audit

import (
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/text/encoding/unicode"
)

// memoryStore is one chain that a test can damage. The real stores are tested
// in their own package.
type memoryStore struct {
	head    Head
	records []Record
}

func (m *memoryStore) ChainHead(context.Context, string) (Head, error) { return m.head, nil }

func (m *memoryStore) Entries(context.Context, string, Query) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for _, r := range m.records {
			if !yield(r, nil) {
				return
			}
		}
	}
}

func (m *memoryStore) trail() Trail { return Trail{Store: m, Workspace: "default"} }

func (m *memoryStore) append(events ...Event) {
	for _, e := range events {
		m.records = append(m.records, m.head.Append("default", e))
	}
}

func (m *memoryStore) export(t *testing.T) string {
	t.Helper()
	var out strings.Builder
	if err := m.trail().Export(t.Context(), &out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func intents(from, to int) (events []Event) {
	for i := from; i <= to; i++ {
		events = append(events, Event{Time: noon.Add(time.Duration(i) * time.Second), Kind: Intent, Call: "call-" + strconv.Itoa(i), Actor: "opé"})
	}
	return events
}

func chainOf(events ...Event) *memoryStore {
	m := new(memoryStore)
	m.append(events...)
	return m
}

func checkpointOf(t *testing.T, m *memoryStore) *Checkpoint {
	t.Helper()
	key := testKey(t, "k")
	signed := must(m.trail().Checkpoint(t.Context(), key))
	return must(must(PublicKeyOf(key, "default")).ReadCheckpoint(bytes.NewReader(signed)))
}

func verifyText(t *testing.T, export string, against *Checkpoint) Report {
	t.Helper()
	return must(VerifyExport(t.Context(), strings.NewReader(export), "", against))
}

func wantFault(t *testing.T, r Report, index int64, problem string) {
	t.Helper()
	if r.OK || r.Fault == nil || r.Fault.Index != index || !strings.Contains(r.Fault.Problem, problem) {
		t.Errorf("got %+v with fault %#v; want a fault at %d that says %q", r, r.Fault, index, problem)
	}
}

func TestTamperingIsCaught(t *testing.T) {
	forged := intents(1, 6)
	forged[2].Actor = "someone else"
	for _, c := range []struct {
		name            string
		tamper          func(m *memoryStore)
		index           int64
		problem         string
		needsCheckpoint bool
	}{
		{"edit", func(m *memoryStore) {
			m.records[2].Line = bytes.Replace(m.records[2].Line, []byte("opé"), []byte("eve"), 1)
		}, 3, "was changed", false},
		{"edit with its hash recomputed", func(m *memoryStore) { m.records[2] = chainOf(forged...).records[2] }, 3, "rewritten", false},
		{"delete", func(m *memoryStore) { m.records = slices.Delete(m.records, 2, 3) }, 3, "missing", false},
		{"delete the first", func(m *memoryStore) { m.records = m.records[1:] }, 1, "missing", false},
		{"repeat", func(m *memoryStore) { m.records = slices.Insert(m.records, 2, m.records[1]) }, 3, "entry 2 stands", false},
		{"reorder", func(m *memoryStore) { m.records[2], m.records[3] = m.records[3], m.records[2] }, 3, "out of order", false},
		{"splice in another workspace", func(m *memoryStore) {
			m.records[5] = (&Head{5, must(m.records[4].Entry()).Hash}).Append("other", forged[5])
		}, 6, `workspace "other"`, false},
		{"truncate", func(m *memoryStore) { *m = *chainOf(intents(1, 4)...) }, 5, "cut short", true},
		{"rewrite with recomputed hashes", func(m *memoryStore) { *m = *chainOf(forged...) }, 0, "rewritten", true},
		{"roll back and grow again", func(m *memoryStore) { *m = *chainOf(append(intents(1, 4), intents(7, 12)...)...) }, 0, "rolled back", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := chainOf(intents(1, 6)...)
			checkpoint := checkpointOf(t, m)
			c.tamper(m)

			wantFault(t, must(m.trail().Verify(t.Context(), checkpoint)), c.index, c.problem)
			wantFault(t, verifyText(t, m.export(t), checkpoint), c.index, c.problem)

			alone := verifyText(t, m.export(t), nil)
			if c.needsCheckpoint {
				if !alone.OK || !strings.Contains(alone.NotProved[0], "takes a checkpoint") {
					t.Errorf("without a checkpoint: %+v", alone)
				}
				return
			}
			wantFault(t, alone, c.index, c.problem)
			if alone.Entries != c.index-1 {
				t.Errorf("%d entries are said to link up", alone.Entries)
			}
			signed, err := m.trail().Checkpoint(t.Context(), testKey(t, "k"))
			if _, refused := errors.AsType[*Fault](err); !refused || signed != nil {
				t.Errorf("a broken chain was signed: %q, %v", signed, err)
			}
		})
	}
}

func TestEveryChangedByteNamesItsOwnEntry(t *testing.T) {
	m := chainOf(intents(1, 3)...)
	for _, r := range m.records {
		for i := range r.Line {
			for _, bit := range []byte{0x01, 0x20} {
				r.Line[i] ^= bit
				wantFault(t, must(m.trail().Verify(t.Context(), nil)), r.Index, "")
				r.Line[i] ^= bit
			}
		}
	}
}

func TestGrownChainPassesItsCheckpoint(t *testing.T) {
	for size := range 10 {
		m := chainOf(intents(1, size)...)
		checkpoint := checkpointOf(t, m)
		for range 3 {
			r := verifyText(t, m.export(t), checkpoint)
			if !r.OK || r.Signed != int64(size) || r.Entries != m.head.Size {
				t.Fatalf("%d entries against a checkpoint of %d: %+v, %v", m.head.Size, size, r, r.Fault)
			}
			m.append(Event{Kind: Paused})
		}
	}
}

func TestTornExportIsReportedAsTorn(t *testing.T) {
	m := chainOf(intents(1, 3)...)
	export := m.export(t)
	lastLine := len(export) - len(m.records[2].Line) - 1
	for end := lastLine + 1; end < len(export)-1; end++ {
		wantFault(t, verifyText(t, export[:end], nil), 3, "ends in the middle")
	}
	wantFault(t, verifyText(t, export[:lastLine+20]+"\n"+export[lastLine:], nil), 3, "damaged")
	wantFault(t, verifyText(t, export+strings.Repeat("x", maxLine+1), nil), 4, "longer than")
	wantFault(t, verifyText(t, `{"id":"a row of the call log"}`, nil), 1, "not an audit entry")
	wantFault(t, verifyText(t, "\r\n", nil), 0, "empty")
	wantFault(t, verifyText(t, "", checkpointOf(t, m)), 1, "missing")

	broken := io.MultiReader(strings.NewReader(export[:lastLine+20]), iotest.ErrReader(io.ErrClosedPipe))
	if r, err := VerifyExport(t.Context(), broken, "", nil); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("a failed read gave %+v, %v", r, err)
	}
}

func TestSavedFilesReadLikeCleanOnes(t *testing.T) {
	key := testKey(t, "k")
	m := chainOf(intents(1, 3)...)
	signed := string(must(m.trail().Checkpoint(t.Context(), key)))
	public := must(PublicKeyOf(key, "default")).String() + "\n"
	for name, save := range map[string]func(string) string{
		"CRLF":             strings.NewReplacer("\n", "\r\n").Replace,
		"blank lines":      func(s string) string { return "\n" + strings.ReplaceAll(s, "\n", " \n\n") },
		"no final newline": strings.TrimSpace,
		"BOM":              func(s string) string { return "\ufeff" + s },
		"UTF-16": func(s string) string {
			return must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s))
		},
	} {
		t.Run(name, func(t *testing.T) {
			public := must(ReadPublicKey(strings.NewReader(save(public))))
			checkpoint := must(public.ReadCheckpoint(strings.NewReader(save(signed))))
			if r := verifyText(t, save(m.export(t)), checkpoint); !r.OK || r.Signed != 3 {
				t.Errorf("%+v, %v", r, r.Fault)
			}
			if input := must(ReadInput(strings.NewReader(save("{\n\"a\": 1\n}\n")))); string(input) != `{"a":1}` {
				t.Errorf("the input reads as %q", input)
			}
		})
	}
}

func TestIntentsWithoutAnOutcomeAreCounted(t *testing.T) {
	m := chainOf(intents(1, 5)...)
	m.append(
		Event{Kind: Result, Call: "call-1", Outcome: Succeeded},
		Event{Kind: Result, Call: "call-1", Outcome: Succeeded}, // saved, reported as failed, and retried
		Event{Kind: Late, Call: "call-2", Outcome: Succeeded},
		Event{Kind: Result, Call: "never-intended", Outcome: NotRun},
	)
	if r := verifyText(t, m.export(t), nil); !r.OK || r.WithoutOutcome != 3 {
		t.Errorf("got %+v, want 3 without an outcome", r)
	}
}

func TestOpenIntentsTakeBoundedMemory(t *testing.T) {
	const total = 3*maxOpenIntents + 5
	var open openIntents
	for _, e := range intents(1, total) {
		open.note(&e)
	}
	open.note(&Event{Kind: Result, Call: "call-" + strconv.Itoa(total-maxOpenIntents)})
	if held := len(open.older) + len(open.recent); open.count() != total-1 || held > 2*maxOpenIntents {
		t.Errorf("counted %d and holds %d", open.count(), held)
	}
}
