package audit

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/tlog"
	"pgregory.net/rapid"

	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/human"
)

var noon = time.Date(2026, 3, 4, 12, 0, 0, 0, time.UTC)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// testKey is the same key for the same letter.
func testKey(t testing.TB, letter string) home.Key {
	t.Helper()
	path := filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(path, []byte(strings.Repeat(letter, 32)), 0o600); err != nil {
		t.Fatal(err)
	}
	return must(home.LoadKey(path))
}

func TestEveryFieldOfAnEventIsWritten(t *testing.T) {
	event := Event{Time: noon.Add(7 * time.Microsecond)}
	for field, value := range reflect.ValueOf(&event).Elem().Fields() {
		if value.Kind() == reflect.String {
			value.SetString(`a "` + field.Name + `" é`)
		}
	}
	head := Head{Size: 6, Hash: Hash{1}}
	record := head.Append("shop", event)
	want := Entry{Index: 7, Workspace: "shop", Event: event, Prev: Hash{1}, Hash: head.Hash}
	if got := must(record.Entry()); got != want {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

// The entries of the manual's example are the format that auditors rely on.
func TestDocumentedExampleVerifies(t *testing.T) {
	manual := string(must(os.ReadFile("../../docs/reference/audit.md")))
	manual = strings.ReplaceAll(manual, "\r\n", "\n")
	key := testKey(t, "k")
	digests := NewKeys(key)
	const id = "01KJWBEQG0Z3T8W5N6M4R7XQ2D"
	var store memoryStore
	store.append(
		Event{Time: noon, Kind: Intent, Call: id, Server: "shop", Tool: "refund", Effect: "destructive", Actor: "ops", Input: digests.Input([]byte(`{"order":7}`))},
		Event{Time: noon.Add(41 * time.Millisecond), Kind: Result, Call: id, Server: "shop", Tool: "refund", Response: digests.Bytes("response", []byte(`{}`)), Outcome: Succeeded},
	)
	checkpoint := must(store.trail().Checkpoint(t.Context(), key))
	public := must(PublicKeyOf(key, "default"))
	for _, text := range []string{store.export(t), string(checkpoint), public.String()} {
		if !strings.Contains(manual, text) {
			t.Errorf("docs/reference/audit.md lacks:\n%s", text)
		}
	}
}

func TestFreeTextIsMasked(t *testing.T) {
	secret := "fig" + "-9921"
	text := "see password=" + secret + " or ana@example.org"
	var head Head
	line := string(head.Append("default", Event{Kind: Denied, Server: text, Tool: text, Subject: text, Reason: text}).Line)
	if strings.Contains(line, secret) || strings.Contains(line, "ana@") || strings.Count(line, "see password=") != 4 {
		t.Errorf("the entry is %s", line)
	}
}

func TestAnyTextMakesAPrintableEntryThatVerifies(t *testing.T) {
	text := rapid.Custom(func(t *rapid.T) string {
		piece := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"\x00", "\xff", "\n", "\u202e", "注 ", `,"hash":"`})).Draw(t, "piece")
		return strings.Repeat(piece, rapid.SampledFrom([]int{1, 700}).Draw(t, "times"))
	})
	rapid.Check(t, func(rt *rapid.T) {
		s := text.Draw(rt, "text")
		event := Event{Kind: rapid.SampledFrom([]Kind{Intent, PolicyChanged}).Draw(rt, "kind"), Call: s, Server: s, Tool: s, Actor: s, Rule: s, Subject: s, Reason: s}
		var store memoryStore
		store.append(event)
		record := store.records[0]
		if line := string(record.Line); human.Printable(line) != line || len(line) > 16*maxField {
			rt.Fatalf("the line has %d bytes: %.300q", len(line), line)
		}
		if report := must(store.trail().Verify(t.Context(), nil)); !report.OK || record.Topic != event.Topic() {
			rt.Fatalf("%v; topics %q and %q", report.Fault, record.Topic, event.Topic())
		}
	})
}

func TestRootAgreesWithTlog(t *testing.T) {
	var (
		head   Head
		ours   tree
		stored []tlog.Hash
	)
	hashes := tlog.HashReaderFunc(func(indexes []int64) (found []tlog.Hash, _ error) {
		for _, i := range indexes {
			found = append(found, stored[i])
		}
		return found, nil
	})
	for n := range int64(300) {
		if want := must(tlog.TreeHash(n, hashes)); ours.root() != want {
			t.Fatalf("the root of %d entries is %v, want %v", n, ours.root(), want)
		}
		line := head.Append("default", Event{Kind: Paused}).Line
		leaf := bytes.Replace(line, fmt.Appendf(nil, `,"hash":"%x"`, head.Hash[:]), nil, 1)
		stored = append(stored, must(tlog.StoredHashes(n, leaf, hashes))...)
		ours.add(head.Hash)
	}
}

func BenchmarkAppendIntent(b *testing.B) {
	keys := NewKeys(testKey(b, "k"))
	arguments := []byte(`{"order_id":7,"amount":12.5,"reason":"arrived broken"}`)
	var head Head
	b.ReportAllocs()
	for b.Loop() {
		head.Append("default", Event{
			Time: noon, Kind: Intent, Call: "01KJWBEQG0Z3T8W5N6M4R7XQ2D", Server: "shop", Tool: "refund",
			Effect: "destructive", Actor: "ops", Input: keys.Input(arguments),
		})
	}
}
