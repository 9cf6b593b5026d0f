package insight

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/decklog/decklog/internal/record/calllog"
)

const (
	goodLine   = `{"tool":"café","ok":true,"duration_ms":2}`
	failedLine = `{"tool":"café","ok":false,"duration_ms":4}`
	cleanLog   = goodLine + "\n" + failedLine + "\n"
)

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	fmt.Fprint(w, text)
	w.Close()
	return b.String()
}

func read(t testing.TB, text string, f calllog.Filter) (s *Summary, flaws []string, err error) {
	r := FileReader{Summary: &Summary{}, Filter: f, Report: func(f Flaw) {
		flaws = append(flaws, fmt.Sprintf("%v (torn: %v)", f, f.Torn))
	}}
	err = r.Read(t.Context(), "log", strings.NewReader(text))
	return r.Summary, flaws, err
}

func TestFilesAsPeopleSaveThemReadClean(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(cleanLog)
	const want = `{"café":{"calls":2,"failed":1,"errors":{"(unspecified)":1},"p50_ms":2,"p95_ms":4,"max_ms":4,"health_grade":"too few calls","health_reasons":["1 of 2 failed in the tool"]}}`
	for name, text := range map[string]string{
		"clean":            cleanLog,
		"CRLF":             strings.ReplaceAll(cleanLog, "\n", "\r\n"),
		"byte-order marks": "\uFEFF" + goodLine + "\n\uFEFF" + failedLine + "\n",
		"UTF-16":           utf16,
		"blank lines":      "\n" + goodLine + "\n \t\n\n" + failedLine + "\n\n",
		"no final newline": strings.TrimSpace(cleanLog),
		"a long line":      `{"result":"` + strings.Repeat("x", 5<<20) + `",` + cleanLog[1:],
		"foreign fields":   `{"ts":1.5,"error":{"code":1},"records":7,"user":null,` + cleanLog[1:],
		"quoted numbers":   strings.ReplaceAll(cleanLog, ":2}", `:"2"}`),
		"gzip members":     gzipped(goodLine+"\n") + gzipped(failedLine+"\n"),
	} {
		s, flaws, err := read(t, text, calllog.Filter{})
		if got, _ := s.MarshalJSON(); err != nil || flaws != nil || string(got) != want {
			t.Errorf("%s: got %s, %q, %v", name, got, flaws, err)
		}
	}
}

func TestFlawedLinesAreReportedAndTheRestCounted(t *testing.T) {
	const cut = "the JSON is cut short"
	for _, c := range []struct{ text, want string }{
		{cleanLog + `{"tool":"caf`, "log:3: " + cut + " (torn: true)"},
		{cleanLog + `{"tool":"caf` + "\xc3", "log:3: " + cut + " (torn: true)"},
		{cleanLog + `{"tool":"a","ok":tr` + "\r\n\r\n", "log:3: " + cut + " (torn: true)"},
		{gzipped(cleanLog) + gzipped(cleanLog)[:12], "log:3: " + cut + " (torn: true)"},
		{"\n" + `{"tool":"a",` + "\n" + cleanLog, "log:2: " + cut + " (torn: false)"},
		{cleanLog + goodLine + goodLine, "log:3: not valid JSON at byte 43 (torn: false)"},
		{cleanLog + goodLine + "\r" + goodLine, "log:3: lines end in a bare carriage return: save the file with LF or CRLF (torn: false)"},
		{cleanLog + `{"tool":"a"}`, `log:3: "ok" is missing, or not true or false (torn: false)`},
		{cleanLog + `{"tool":"a","ok":"no"}`, `log:3: "ok" is missing, or not true or false (torn: false)`},
		{cleanLog + `{"ok":true}`, `log:3: "tool" is missing, or not a string (torn: false)`},
		{cleanLog + `{"tool":"a","ok":true,"duration_ms":"1,5"}`, `log:3: "duration_ms" is not a number of milliseconds, such as 12.5 (torn: false)`},
	} {
		s, flaws, err := read(t, c.text, calllog.Filter{})
		if err != nil || s.Total().Calls != 2 || !slices.Equal(flaws, []string{c.want}) {
			t.Errorf("%q: %d calls, %q, %v; want %s", c.text, s.Total().Calls, flaws, err, c.want)
		}
	}
}

func TestAFileOfAnotherKindIsRefusedQuickly(t *testing.T) {
	_, flaws, err := read(t, strings.Repeat("tool,ok\n", 1000), calllog.Filter{})
	if err == nil || len(flaws) >= hopeless {
		t.Errorf("%d flaws, %v", len(flaws), err)
	}
}

func TestEveryFilterAppliesToAFile(t *testing.T) {
	at := time.Date(2026, 12, 25, 14, 0, 0, 5, time.UTC)
	row := calllog.Row{
		Time: at, Workspace: "w", Source: calllog.REST, Server: "s", KeyID: "k", User: "u", Session: "n", Tool: "t", Effect: "send",
		Error: "tool_error", ToolCode: "gone", HTTPStatus: 410, TraceID: "ab", Records: []string{"order:7"},
	}
	other := calllog.Row{Time: at.Add(-1), Tool: "other"}
	text := string(row.AppendJSON(nil, true)) + "\n" + string(other.AppendJSON(nil, true))
	for _, f := range []calllog.Filter{
		{Workspace: "w"}, {Since: at}, {Until: at}, {Tool: "t"}, {Server: "s"}, {Effect: "send"}, {Failed: true}, {Error: "gone"},
		{Status: 410}, {Source: calllog.REST}, {Key: "k"}, {Key: "u"}, {Session: "n"}, {Trace: "AB"}, {Record: "7"},
	} {
		if s, flaws, err := read(t, text, f); s.Total().Calls != 1 || flaws != nil || err != nil {
			t.Errorf("%+v: %d calls, %q, %v", f, s.Total().Calls, flaws, err)
		}
	}
	if _, flaws, _ := read(t, goodLine, calllog.Filter{Since: at}); len(flaws) != 1 {
		t.Errorf("a line with no time, under a filter on time, gives %q", flaws)
	}
}

func FuzzEveryLineIsCountedOrReported(f *testing.F) {
	f.Add(goodLine)
	f.Add(`{"tool":"\ud800","ok":false,"error":1e999,"duration_ms":9e12}`)
	f.Fuzz(func(t *testing.T, line string) {
		if strings.Contains(line, "\n") {
			return
		}
		s, flaws, err := read(t, cleanLog+"{"+strings.TrimPrefix(line, "{"), calllog.Filter{})
		if _, jsonErr := s.MarshalJSON(); err != nil || jsonErr != nil || s.Total().Calls+int64(len(flaws)) != 3 {
			t.Errorf("%d calls, %q, %v, %v", s.Total().Calls, flaws, err, jsonErr)
		}
	})
}
