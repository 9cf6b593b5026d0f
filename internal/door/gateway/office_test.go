package gateway_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/decklog/decklog/internal/wire"
)

// address is in all the data that an office returns.
const address = "payroll@example.org"

// office is a server with resources and tasks, which cannot tell its callers apart.
// It numbers its tasks from 1, and each has ended by the time that it is asked about.
type office struct {
	mu    sync.Mutex // guards tasks
	tasks int
}

func (o *office) answer(f wire.Frame) []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	const content = `{"content":[{"type":"text","text":"` + address + `"}]}`
	task := func(id any, status string) string {
		return fmt.Sprintf(`"taskId":"%v","status":%q,"statusMessage":"for %s"`, id, status, address)
	}
	modern, result := wire.RequestRevision(f).Modern(), `{"contents":[{"uri":"x:1","text":"`+address+`"}]}`
	switch f.Method {
	case wire.MethodInitialize:
		result = `{"protocolVersion":"` + legacy + `","capabilities":{}}`
	case wire.MethodDiscover:
		result = `{"supportedVersions":["2026-07-28"],"capabilities":{}}`
	case wire.MethodList:
		result = tools
	case wire.MethodListResources:
		result = `{"resources":[{"uri":"x:1","name":"salaries"}]}`
	case wire.MethodCall:
		o.tasks++
		result = `{"task":{` + task(o.tasks, "working") + `}}`
		if modern {
			result = `{"resultType":"task",` + task(o.tasks, "working") + `}`
		}
	case wire.MethodTaskGet:
		result = `{` + task(wire.TaskID(f.Params), "completed") + `}`
		if modern {
			result = string(wire.Set([]byte(result), "result", []byte(content)))
		}
	case wire.MethodTaskResult:
		result = content
	case wire.MethodTaskCancel:
		result = `{` + task(wire.TaskID(f.Params), "cancelled") + `}`
	case wire.MethodListTasks:
		var all []string
		for id := range o.tasks {
			all = append(all, `{`+task(id+1, "working")+`}`)
		}
		result = `{"tasks":[` + strings.Join(all, ",") + `]}`
	}
	return wire.Result(f.ID, []byte(result)).Raw
}

func (o *office) serveStdio() {
	for lines := wire.NewLineReader(os.Stdin); ; {
		line, err := lines.Next()
		if err != nil {
			return
		}
		if f := wire.Split(line.Data); f.IsRequest() {
			fmt.Printf("%s\n", o.answer(f))
		}
	}
}

func (o *office) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	f := wire.Split(body)
	if !f.IsRequest() {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	w.Header().Set("Content-Type", wire.TypeJSON)
	if f.Method == wire.MethodInitialize {
		w.Header().Set(wire.HeaderSession, fmt.Sprintf("%p", r))
	}
	_, _ = w.Write(o.answer(f))
}

// visitor asks an office things in one of the ways that a client can.
type visitor struct {
	client
	modern bool
}

func (v visitor) ask(method, params string) *response {
	if v.modern {
		params = string(wire.Set([]byte(params), "_meta", wire.Get([]byte("{"+modernMeta+"}"), "_meta")))
	}
	return v.post(string(wire.Request(wire.ID("1"), method, []byte(params)).Raw))
}

// eachOffice runs a test over each upstream: in a legacy session, outside any, and in the modern era.
func eachOffice(t *testing.T, s setup, test func(t *testing.T, r *rig, visit func(path, key string) visitor)) {
	for _, upstream := range []string{"http", "stdio"} {
		for _, way := range []string{"session", "sessionless", "modern"} {
			t.Run(upstream+"/"+way, func(t *testing.T) {
				t.Parallel()
				s := s
				s.auth, s.child = "keys", "office"
				if upstream == "http" {
					server := httptest.NewServer(new(office))
					t.Cleanup(server.Close)
					s.upstream, s.child = server.URL, ""
				}
				r := start(t, s)
				test(t, r, func(path, key string) visitor {
					c := r.client(path).as(key)
					if way == "session" {
						c = c.session()
					}
					return visitor{c, way == "modern"}
				})
			})
		}
	}
}
