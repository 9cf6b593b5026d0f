package api

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/console/logtools"
	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/wire"
)

const (
	maxBody  = 16 << 10
	bodyWait = 10 * time.Second
)

func listApprovals(q *request) ([]byte, error) {
	limit, err := logtools.Limit(q.query)
	if err != nil {
		return nil, err
	}
	f := approval.Filter{Workspace: q.Workspace, Before: q.query.Get("cursor"), Limit: limit + 1}
	if f.Before != "" && !call.IsID(f.Before) {
		return nil, logtools.BadCursor()
	}
	if f.All, err = strconv.ParseBool(cmp.Or(q.query.Get("all"), "false")); err != nil {
		return nil, &calllog.ParamError{Name: "all", Cause: errors.New("it is true or false")}
	}
	list, err := q.Engine.Guard.Approvals.List(q.Context(), f)
	return logtools.Encode(logtools.NewPage(list, limit, func(i int) string { return list[i].ID }), err)
}

func (q *request) approvalID() string { return strings.ToUpper(q.PathValue("id")) }

func getApproval(q *request) ([]byte, error) {
	return logtools.Encode(q.Engine.Guard.Approvals.Show(q.Context(), q.Workspace, q.approvalID()))
}

func approve(q *request) ([]byte, error) { return decide(q, true) }

func deny(q *request) ([]byte, error) { return decide(q, false) }

func decide(q *request, yes bool) ([]byte, error) {
	body, err := q.readBody()
	if err != nil {
		return nil, err
	}
	var d struct {
		Digest audit.Digest   `json:"digest"`
		Reason string         `json:"reason"`
		State  approval.State `json:"state"`
	}
	// A misspelt or empty digest must not turn into an approval of whatever is there.
	if json.Unmarshal(body, &d, json.RejectUnknownMembers(true)) != nil {
		return nil, refuse(http.StatusBadRequest, `the body must be a JSON object with at most three strings, "digest", "reason" and "state"`)
	}
	if d.Digest == "" && wire.Get(body, "digest") != nil {
		return nil, refuse(http.StatusBadRequest, "digest: it is empty; give the approval's, or leave it out")
	}
	if !d.State.Open() && wire.Get(body, "state") != nil {
		return nil, refuse(http.StatusBadRequest, `state: give the one that you saw, "pending" or "approved", or leave it out`)
	}
	decision := q.principal.Decision(yes, d.Reason, d.Digest)
	decision.Seen = d.State
	decided, err := q.Engine.Guard.Approvals.Decide(q.Context(), q.Workspace, q.approvalID(), decision)
	if errors.Is(err, approval.ErrDecided) && !yes && decided.State == approval.Approved {
		err = fmt.Errorf(`%w; to take that back, send "state": "approved"`, err)
	}
	return logtools.Encode(decided, err)
}

// readBody returns the request's JSON, which is {} if it has none.
func (q *request) readBody() ([]byte, error) {
	control := http.NewResponseController(q.out)
	_ = control.SetReadDeadline(time.Now().Add(bodyWait)) // only a test's writer has none
	body, err := io.ReadAll(human.NewTextReader(http.MaxBytesReader(q.out.ResponseWriter, q.Body, maxBody)))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, refuse(http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is larger than %d KiB", maxBody>>10))
	}
	if err != nil {
		return nil, refuse(http.StatusRequestTimeout, "the body did not arrive whole within "+bodyWait.String())
	}
	_ = control.SetReadDeadline(time.Time{})
	if len(bytes.TrimSpace(body)) == 0 {
		return []byte("{}"), nil
	}
	if mediaType, _, _ := mime.ParseMediaType(q.Header.Get("Content-Type")); mediaType != jsonType {
		return nil, refuse(http.StatusUnsupportedMediaType, "a body needs Content-Type: "+jsonType)
	}
	return body, nil
}
