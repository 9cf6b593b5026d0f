package telemetry

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

const (
	defaultExportTimeout = 10 * time.Second
	firstExportRetry     = 500 * time.Millisecond
)

// spanClient posts spans over OTLP/HTTP. It stands in for otlptracehttp, which
// links all of gRPC and adds debug pages to the http.DefaultServeMux of any
// program that imports it.
type spanClient struct {
	http    http.Client
	url     string
	header  http.Header
	gzip    bool
	timeout time.Duration // for one batch, with its retries
	health  *health

	aborted context.Context
	abort   context.CancelFunc
}

func newSpanClient(h *health) (*spanClient, error) {
	endpoint, endpointErr := traces.endpoint()
	header, headerErr := traces.headers()
	tlsConfig, tlsErr := traces.tls()
	if err := errors.Join(endpointErr, headerErr, tlsErr); err != nil {
		return nil, err
	}
	c := &spanClient{url: endpoint.String(), header: header, timeout: defaultExportTimeout, health: h}
	c.http.Transport = &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: tlsConfig, ForceAttemptHTTP2: true}
	c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	header.Set("Content-Type", "application/x-protobuf")
	if _, compression := traces.setting("COMPRESSION"); strings.EqualFold(compression, "gzip") {
		c.gzip = true
		header.Set("Content-Encoding", "gzip")
	}
	_, timeout := traces.setting("TIMEOUT")
	if ms, err := strconv.ParseInt(timeout, 10, 32); err == nil && ms > 0 {
		c.timeout = time.Duration(ms) * time.Millisecond
	}
	c.aborted, c.abort = context.WithCancel(context.Background())
	return c, nil
}

func (c *spanClient) Start(context.Context) error { return nil }

func (c *spanClient) Stop(context.Context) error {
	c.http.CloseIdleConnections()
	return nil
}

// UploadTraces tries a batch until its timeout, and then drops it.
func (c *spanClient) UploadTraces(ctx context.Context, spans []*tracepb.ResourceSpans) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	defer context.AfterFunc(c.aborted, cancel)()

	body, err := c.encode(spans)
	if err != nil {
		c.health.note(err)
		return nil
	}
	for wait := firstExportRetry; ctx.Err() == nil; wait *= 2 {
		retry, err := c.post(ctx, body)
		if c.health.note(err); !retry {
			break
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	return nil
}

func (c *spanClient) encode(spans []*tracepb.ResourceSpans) ([]byte, error) {
	// On the wire this is an ExportTraceServiceRequest, whose package needs gRPC.
	body, err := proto.Marshal(&tracepb.TracesData{ResourceSpans: spans})
	if err != nil || !c.gzip {
		return body, err
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err = w.Write(body)
	err = errors.Join(err, w.Close())
	return packed.Bytes(), err
}

func (c *spanClient) post(ctx context.Context, body []byte) (retry bool, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return false, err
	}
	req.Header = c.header.Clone()
	response, err := c.http.Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return true, failure.Err // without the URL
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10) // so that the connection can be used again
	switch status := response.StatusCode; status {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		retry = true
	default:
		if status/100 == 2 {
			return false, nil
		}
	}
	return retry, fmt.Errorf("the collector answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
}
