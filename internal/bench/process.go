package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A process is a server under measurement.
type process struct {
	url  string
	pid  int
	stop func()
}

// start runs a program, and waits until it says on stderr where it listens.
func start(ctx context.Context, program string, args ...string) (*process, error) {
	ctx, cancel := context.WithCancel(ctx)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 5*time.Second
	// The user's own settings would skew the figures, or fill a real ledger.
	cmd.Env = slices.DeleteFunc(os.Environ(), regexp.MustCompile(`^(MCPGATE_|OTEL_|GOGC=|GOMEMLIMIT=)`).MatchString)
	_, err := cmd.StdinPipe() // held open until it has ended
	var stderr io.Reader
	if err == nil {
		stderr, err = cmd.StderrPipe()
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		cancel()
		return nil, err
	}
	p := &process{pid: cmd.Process.Pid, stop: func() { cancel(); _ = cmd.Wait() }}
	var output []string
	for lines := bufio.NewScanner(stderr); lines.Scan(); output = append(output, lines.Text()) {
		if match := regexp.MustCompile(`url=(http://\S+/mcp)`).FindStringSubmatch(lines.Text()); match != nil {
			p.url = match[1]
			go io.Copy(io.Discard, stderr) //nolint:errcheck // It ends when Wait closes the pipe.
			return p, nil
		}
	}
	p.stop()
	return nil, fmt.Errorf("%s %v ended before it listened:\n%s", program, args, strings.Join(output, "\n"))
}

func startRole(ctx context.Context, role string, e era, target string) (*process, error) {
	return start(ctx, os.Args[0], "role", "-role="+role, "-revision="+string(e), "-url="+target)
}

// An entry is an upstream in mcpgate's configuration.
type entry struct {
	Command string   `json:"command,omitempty"`
	Args    []string `json:"args,omitempty"`
	URL     string   `json:"url,omitempty"`
	Prefix  string   `json:"prefix"`
}

func stdioEntry(e era, more ...string) entry {
	self, _ := os.Executable()
	return entry{Command: self, Args: stdioUpstream(e, more...)}
}

// startGateway runs mcpgate with its defaults, so with validation and the ledger on.
func (b *bench) startGateway(ctx context.Context, entries ...entry) (*process, error) {
	dir, err := os.MkdirTemp(b.dir, "gateway-")
	if err != nil {
		return nil, err
	}
	upstreams := map[string]entry{}
	for i, e := range entries {
		upstreams[fmt.Sprint("u", i)] = e
	}
	listed, _ := json.Marshal(upstreams)
	config := filepath.Join(dir, "mcpgate.yaml")
	if err := os.WriteFile(config, fmt.Appendf(nil, `{"listen":"127.0.0.1:0","state_dir":"state","list_wait":"60s","upstreams":%s}`, listed), 0o600); err != nil {
		return nil, err
	}
	return start(ctx, b.mcpgate, "serve", "--config", config)
}

// cpu returns the time that the process has run, without its children.
func (p *process) cpu() time.Duration {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.pid))
	var total time.Duration
	for _, path := range threads {
		data, _ := os.ReadFile(path)
		first, _, _ := strings.Cut(string(data), " ")
		nanoseconds, _ := strconv.ParseInt(first, 10, 64)
		total += time.Duration(nanoseconds)
	}
	return total
}

// settledCPU is cpu once the process has finished what it put off, such as writing its ledger.
func (p *process) settledCPU() time.Duration {
	const pause, idle = 300 * time.Millisecond, 3 * time.Millisecond
	last := p.cpu()
	for range 20 {
		time.Sleep(pause)
		before := last
		last = p.cpu()
		if last-before < idle {
			break
		}
	}
	return last
}

// resident returns the process's memory in MiB.
func (p *process) resident() float64 { return p.memory("VmRSS") }

// memory returns a field of the process's status in MiB.
func (p *process) memory(field string) float64 {
	kib, _ := strconv.ParseFloat(strings.TrimSuffix(procField(fmt.Sprintf("/proc/%d/status", p.pid), field), " kB"), 64)
	return kib / 1024
}

// idleResident is resident after three seconds without a request.
func (p *process) idleResident() float64 {
	time.Sleep(3 * time.Second)
	return p.resident()
}

func procField(path, name string) string {
	data, _ := os.ReadFile(path)
	for line := range strings.Lines(string(data)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func machine() string {
	return fmt.Sprintf("%d cores of %s, %s", runtime.NumCPU(), procField("/proc/cpuinfo", "model name"), runtime.Version())
}
