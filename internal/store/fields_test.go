package store

import (
	"reflect"
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/calllog"
)

// Users' databases hold rows like this one, so never edit it for a new field.
func TestNewFieldsGoAfterTheStoredOnes(t *testing.T) {
	const stored = "\bshop\brest\x02s\x02p\x02k\bZoë\x02c\x02n\x02t\bsend\x14tool_error\bgone\btask\fbefore\ntrace" +
		"\x80\x86\x9c\x9a\r\xaa\xb4\xdeu\xc4\x06\x8e\xda\x96\x01\x02\x80\x80\x80\x80\x80@\x02" +
		"\x04\fdenied\x1eschema_unusable\x04\x0eorder:7\x0eurn:a:b"
	want := calllog.Row{
		Workspace: "shop", Source: calllog.REST, Server: "s", Profile: "p", KeyID: "k", User: "Zoë", Client: "c", Session: "n",
		Tool: "t", Effect: call.Send, Error: call.ToolError, ToolCode: "gone", ResultType: "task", Continues: "before", TraceID: "trace",
		Time: epoch.Add(123456789), HTTPStatus: 418, Duration: 1234567, Run: 1, ResultBytes: 1 << 40, Truncated: true,
		Warnings: []call.Code{call.Denied, call.SchemaUnusable}, Records: []string{"order:7", "urn:a:b"},
	}
	var got calllog.Row
	if err := unpackFields([]byte(stored), &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("a stored row reads as %+v, %v; want %+v", got, err, want)
	}
	if packed := string(packFields(nil, &want)); !strings.HasPrefix(packed, stored) {
		t.Errorf("an older binary would misread %q, which must start with %q", packed, stored)
	}
}
