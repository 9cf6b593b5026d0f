package bridge

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net"
	"net/http"
	"time"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/wire"
)

const (
	// The pause before a stream is opened again, unless the server names one.
	// It doubles with each try that brings nothing.
	firstRetry, longestRetry = 250 * time.Millisecond, 30 * time.Second
	maxResumes               = 5 // tries in a row that bring nothing
)

var (
	errBroken      = fmt.Errorf("%w: the connection ended before the answer", guard.ErrServerGone)
	errSessionLost = fmt.Errorf("%w: it has forgotten the session", guard.ErrUnreached)
	errNoStream    = fmt.Errorf("%w: it will not open a stream", guard.ErrServerGone)
)

func (r *Remote) request(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, r.url.String(), bytes.NewReader(body))
	if err != nil {
		return nil, guard.ErrUnreached
	}
	request.Header.Set("User-Agent", "decklog")
	maps.Copy(request.Header, r.header)
	maps.Copy(request.Header, header)
	request.Host = cmp.Or(r.header.Get("Host"), request.Host)
	response, err := r.client.Do(request)
	if err != nil {
		return nil, explain(err)
	}
	return response, nil
}

// explain keeps only the causes that cannot quote the URL or a response.
func explain(err error) error {
	if dial, ok := errors.AsType[*net.OpError](err); ok && (dial.Op == "dial" || dial.Op == "proxyconnect") {
		return fmt.Errorf("%w: %w", guard.ErrUnreached, dial)
	}
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w: %w", guard.ErrUnreached, certificate)
	}
	switch {
	case errors.Is(err, http.ErrSchemeMismatch):
		return fmt.Errorf("%w: it speaks http, not https", guard.ErrUnreached)
	case errors.Is(err, guard.ErrTooLarge):
		return guard.ErrTooLarge
	}
	return errBroken
}

func statusError(status int) error {
	cause, advice := guard.ErrUnreached, ""
	switch {
	case status >= http.StatusInternalServerError:
		cause = guard.ErrServerGone // the tool may have run behind a proxy that gave up
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		advice = "; check the credential in --header"
	case status < http.StatusBadRequest:
		advice = "; give --url the address that it redirects to"
	}
	return fmt.Errorf("%w: it answered HTTP %d %s%s", cause, status, http.StatusText(status), advice)
}

func isEvents(response *http.Response) bool {
	mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	return mediaType == typeEvents
}

// cursor is a place in an SSE stream, which may span many connections.
type cursor struct {
	lastID string
	retry  time.Duration
	vain   int // connections since the last event
}

// readEvents passes on messages until the connection ends. from is nil for the GET stream.
func (r *Remote) readEvents(from *post, body io.Reader, at *cursor) error {
	for events := wire.NewEventReader(body); ; {
		e, err := events.Next()
		if err != nil {
			return errBroken
		}
		if e.ID != nil && string(e.ID) != at.lastID {
			at.lastID, at.vain = string(e.ID), 0
		}
		at.retry = cmp.Or(e.Retry, at.retry)
		if !e.IsMessage() {
			continue
		}
		switch f, ok := wire.ParseServer(e.Data); {
		case e.Oversize && f.IsResponse() && from != nil:
			return guard.ErrTooLarge
		case e.Oversize:
			r.log.Warn(fmt.Sprintf("the server sent a message larger than %d MiB, which was dropped", wire.MaxFrame>>20))
		case ok:
			r.receive(from, f)
		case f.IsResponse() && from != nil:
			return guard.ErrBadReply
		}
	}
}

// follow reads a POST's stream, and resumes it where the legacy era allows.
func (r *Remote) follow(p *post, body io.Reader) error {
	var at cursor
	err := r.readEvents(p, body, &at)
	for !p.modern && at.lastID != "" && at.vain < maxResumes && mayPass(err) && !p.cancelled.Load() && at.pause(p.settled) {
		err = r.get(p.ctx, p, p.session, &at)
	}
	switch {
	case r.answered(p):
		return nil
	case errors.Is(err, guard.ErrServerGone):
		return errBroken // whatever a resumption met, the request was sent and must not be repeated
	}
	return err
}

// mayPass reports whether it is worth opening a stream again after an error.
func mayPass(err error) bool {
	return errors.Is(err, guard.ErrServerGone) && !errors.Is(err, errNoStream)
}

// pause waits before the next connection, and reports whether it is still wanted.
func (at *cursor) pause(ctx context.Context) bool {
	wait := max(at.retry, firstRetry)
	wait = max(wait, min(wait<<min(at.vain, 8), longestRetry))
	at.vain++
	select {
	case <-time.After(wait):
		return true
	case <-ctx.Done():
		return false
	}
}

// get reads one connection of a stream.
func (r *Remote) get(ctx context.Context, from *post, s sessionRef, at *cursor) error {
	header := s.header()
	if header.Set("Accept", typeEvents); at.lastID != "" {
		header.Set(wire.HeaderLastEvent, at.lastID)
	}
	response, err := r.request(ctx, http.MethodGet, header, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status == http.StatusOK && isEvents(response):
		opened := time.Now()
		err := r.readEvents(from, response.Body, at)
		if time.Since(opened) > steadyAfter {
			at.vain = 0
		}
		return err
	case status >= http.StatusInternalServerError, status == http.StatusConflict, status == http.StatusTooManyRequests:
		return statusError(status)
	}
	return errNoStream
}
