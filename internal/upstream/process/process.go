// Package process runs a stdio server, and sees to it that no part of it is left.
package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/decklog/decklog/internal/descriptors"
)

const (
	// How long a server has to end by itself, first after its stdin closes and
	// then after it is asked to terminate.
	grace = 2 * time.Second
	// The same when decklog was itself told to end. Both steps fit into the two
	// seconds that clients wait before they kill us.
	hurriedGrace = 700 * time.Millisecond
	// How long output is awaited from whatever outlived the server.
	lastOutput = 500 * time.Millisecond
)

// Process is a running server. Writes go to its stdin; reads come from its stdout.
type Process struct {
	cmd    *exec.Cmd
	group  group
	stdin  *os.File
	stdout *os.File
	stderr *os.File
	exited chan struct{}
	silent chan struct{} // closed once its stderr has ended, and been passed on
}

// Start runs a command in a process group of its own. Like Node, which most
// clients use, it looks in the PATH of env, and gives a script with no "#!" to sh.
// Its stderr is passed on, masked.
func Start(argv, env []string, stderr io.Writer) (p *Process, err error) {
	if env == nil {
		env = os.Environ()
	}
	path, err := lookPath(argv[0], env)
	if err == nil {
		p, err = start(&exec.Cmd{Path: path, Args: argv, Env: env}, stderr)
	}
	if errors.Is(err, syscall.ENOEXEC) {
		p, err = start(&exec.Cmd{Path: "/bin/sh", Args: append([]string{"sh", path}, argv[1:]...), Env: env}, stderr)
	}
	if err != nil {
		return nil, fmt.Errorf("start the server: %w", err)
	}
	return p, nil
}

func start(cmd *exec.Cmd, show io.Writer) (*Process, error) {
	stdinRead, stdin, inErr := os.Pipe()
	stdout, stdoutWrite, outErr := os.Pipe()
	stderr, stderrWrite, err := os.Pipe()
	err = cmp.Or(inErr, outErr, err) // closing a nil file does no harm
	defer stdinRead.Close()
	defer stdoutWrite.Close()
	defer stderrWrite.Close()

	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdinRead, stdoutWrite, stderrWrite
	p := &Process{cmd: cmd, stdin: stdin, stdout: stdout, stderr: stderr, exited: make(chan struct{}), silent: make(chan struct{})}
	if err == nil {
		err = descriptors.CheckOpen(stderrWrite)
	}
	if err == nil {
		started := make(chan error)
		go p.supervise(started)
		err = <-started
	}
	if err != nil {
		stdin.Close()
		stdout.Close()
		stderr.Close()
		return nil, err
	}
	go func() {
		defer close(p.silent)
		masked := &maskedLines{out: show}
		_, _ = io.Copy(masked, stderr) // it ends with the pipe
		masked.flush()
	}()
	return p, nil
}

func (p *Process) supervise(started chan<- error) {
	defer close(p.exited)
	defer holdThread()()
	var err error
	p.group, err = startGroup(p.cmd)
	started <- err
	if err != nil {
		return
	}
	_ = p.cmd.Wait() // Stop reports the status
	p.expectLastOutput()
}

func (p *Process) expectLastOutput() {
	if errors.Is(p.stdout.SetReadDeadline(time.Now().Add(lastOutput)), os.ErrNoDeadline) {
		p.group.kill() // the only other way to end the pipe
	}
}

// Read returns the server's output. It ends once the server has exited, even
// if something that the server started still holds the pipe.
func (p *Process) Read(b []byte) (int, error) {
	select {
	case <-p.exited:
		p.group.terminate()
		p.expectLastOutput()
	default:
	}
	return p.stdout.Read(b)
}

func (p *Process) Write(b []byte) (int, error) { return p.stdin.Write(b) }

// Stop ends the whole group: it closes stdin, then terminates, then kills. It
// waits less at each step once ctx has ended. It returns the server's exit
// status, which is 128 and the number of a signal that ended it.
func (p *Process) Stop(ctx context.Context) int {
	p.stdin.Close()
	await(ctx, p.hasExited)
	p.group.terminate()
	await(ctx, func() bool { return p.hasExited() && p.group.empty() })
	p.group.kill()
	<-p.exited
	return exitStatus(p.cmd.ProcessState)
}

// Close releases the server's output. Call it after Stop, once reading is done.
func (p *Process) Close() error {
	select {
	case <-p.silent:
	case <-time.After(lastOutput):
	}
	p.group.release()
	go p.stderr.Close() // on Windows that waits for the read
	return p.stdout.Close()
}

func (p *Process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// await polls, since nothing signals that a process group has emptied.
func await(ctx context.Context, done func() bool) {
	for start := time.Now(); !done(); time.Sleep(2 * time.Millisecond) {
		if waited := time.Since(start); waited > grace || ctx.Err() != nil && waited > hurriedGrace {
			return
		}
	}
}
