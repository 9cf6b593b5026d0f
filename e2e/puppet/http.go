package main

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
)

// serve speaks as much of Streamable HTTP as a gateway needs. It takes any session id.
func serve(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	fmt.Printf("listening on http://%s\n", listener.Addr())
	return http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, hr *http.Request) {
		var r request
		if err := json.NewDecoder(hr.Body).Decode(&r); err != nil || r.ID == nil {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		result := answer(r)
		if result == "" {
			<-hr.Context().Done()
			return
		}
		if w.Header().Set("Content-Type", "application/json"); r.Method == "initialize" {
			w.Header().Set("Mcp-Session-Id", rand.Text())
		}
		r.respond(w, result)
	}))
}
