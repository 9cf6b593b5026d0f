package decklog_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/decklog/decklog"
)

// Rules come from the same file as those of the decklog command.
func Example() {
	ctx := context.Background()
	home, _ := os.MkdirTemp("", "decklog") // leave Home empty to share the command's
	defer os.RemoveAll(home)
	rules := "rules: [{tool: refund, when: args.amount > 500, deny: Ask finance.}]"
	if err := os.WriteFile(filepath.Join(home, "decklog.yaml"), []byte(rules), 0o600); err != nil {
		panic(err)
	}

	guard, err := decklog.Open(ctx, decklog.Options{Home: home})
	if err != nil {
		panic(err)
	}
	defer guard.Close()

	for _, arguments := range []string{`{"amount": 20}`, `{"amount": 900}`} {
		call := decklog.Call{Tool: "refund", Effect: decklog.Send, Arguments: json.RawMessage(arguments)}
		result, err := guard.Do(ctx, call, func(ctx context.Context) (json.RawMessage, error) {
			decklog.AddRecord(ctx, "refund", "re_1")
			return json.Marshal("refunded")
		})
		if refusal, ok := errors.AsType[*decklog.Error](err); ok {
			fmt.Println(refusal.Code)
		} else {
			fmt.Println(string(result))
		}
	}
	// Output:
	// "refunded"
	// denied
}

// A REST handler writes to the same log as the server's MCP tools.
func ExampleGuard_Do() {
	sessions := map[string]struct {
		id, tenant string
		guest      bool
	}{"Bearer example": {"intern", "acme", true}}
	home, _ := os.MkdirTemp("", "decklog")
	defer os.RemoveAll(home)
	guard, err := decklog.Open(context.Background(), decklog.Options{
		Home: home,
		Identify: func(_ context.Context, header http.Header) (decklog.Caller, error) {
			user, ok := sessions[header.Get("Authorization")] // the header is nil on stdio
			if !ok {
				return decklog.Caller{}, errors.New("not signed in")
			}
			return decklog.Caller{ID: user.id, Workspace: user.tenant, ReadOnly: user.guest}, nil
		},
	})
	if err != nil {
		panic(err)
	}
	defer guard.Close()

	mux := http.NewServeMux()
	mux.HandleFunc("DELETE /orders/{id}", func(w http.ResponseWriter, r *http.Request) {
		id := r.PathValue("id")
		arguments, _ := json.Marshal(map[string]string{"order_id": id})
		call := decklog.Call{Tool: "delete_order", Effect: decklog.Destructive, Arguments: arguments, Header: r.Header}
		result, err := guard.Do(r.Context(), call, func(ctx context.Context) (json.RawMessage, error) {
			log.Printf("call %s deletes an order", decklog.CallID(ctx))
			return json.Marshal(map[string]string{"deleted": id})
		})
		if failure, ok := errors.AsType[*decklog.Error](err); ok {
			http.Error(w, failure.Message, failure.HTTPStatus())
			return
		}
		_, _ = w.Write(result)
	})

	request, response := httptest.NewRequest(http.MethodDelete, "/orders/7", nil), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer example")
	mux.ServeHTTP(response, request)
	fmt.Println(response.Code)
	// Output: 403
}
