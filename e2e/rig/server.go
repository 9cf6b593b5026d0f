package rig

import (
	"bufio"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/testenv"
)

// Server is a running "decklog serve" or "decklog ui".
type Server struct {
	Cmd *exec.Cmd

	t      testing.TB
	stderr testenv.Buffer
	url    func() string
	ending sync.Once
}

// Serve starts "decklog serve" on a free port, and waits until it listens.
func (h *Home) Serve(flags ...string) *Server {
	h.t.Helper()
	s := h.StartServe(flags...)
	if s.URL() == "" {
		h.t.Fatal("decklog serve does not listen")
	}
	return s
}

// StartServe is Serve without the wait.
func (h *Home) StartServe(flags ...string) *Server {
	h.t.Helper()
	return Listen(h.t, h.Command(append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...))
}

// Listen starts a command that prints its address, and stops it when the test ends.
func Listen(t testing.TB, cmd *exec.Cmd) *Server {
	t.Helper()
	s := &Server{Cmd: cmd, t: t}
	cmd.Stderr, cmd.WaitDelay = &s.stderr, Patience
	out, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	s.url = sync.OnceValue(func() string {
		defer time.AfterFunc(Patience, s.Kill).Stop()
		line, _ := bufio.NewReader(out).ReadString('\n') // there is none if it has ended
		return strings.TrimSpace(strings.TrimPrefix(line, "listening on"))
	})
	t.Cleanup(func() {
		s.Stop()
		if t.Failed() {
			t.Logf("stderr: %.4000s", s.Stderr())
		}
	})
	return s
}

// URL waits until the server listens. It is empty if the server ends first.
func (s *Server) URL() string { return s.url() }

// Stderr returns what the server has written there so far.
func (s *Server) Stderr() string { return s.stderr.String() }

// Stop is End for a server that must exit with status 0.
func (s *Server) Stop() {
	s.ending.Do(func() {
		if err := s.terminate(); err != nil {
			s.t.Errorf("the server ended with %v", err)
		}
	})
}

// End sends SIGTERM, waits, and returns the exit status.
func (s *Server) End() int {
	s.ending.Do(func() { _ = s.terminate() }) // the status says it all
	return s.Cmd.ProcessState.ExitCode()
}

// Kill is kill -9. It waits for the end.
func (s *Server) Kill() { s.ending.Do(s.kill) }

func (s *Server) kill() {
	_ = s.Cmd.Process.Kill() // it may have ended by itself
	_ = s.Cmd.Wait()
}

func (s *Server) terminate() error {
	if s.Cmd.Process.Signal(syscall.SIGTERM) != nil { // Windows has no such signal
		s.kill()
		return nil
	}
	defer time.AfterFunc(Patience, func() {
		s.t.Error("the server does not end")
		_ = s.Cmd.Process.Kill()
	}).Stop()
	return s.Cmd.Wait()
}
