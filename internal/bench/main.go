// Bench measures the mcpgate binary beside a direct connection, a reverse proxy
// and a plain relay, on loopback. Run it from the root of a checkout, on Linux:
//
//	go run ./internal/bench
//
// It builds mcpgate, and runs itself again as the upstream, the proxy and the
// relay, so that each has a process whose CPU time and memory are its own.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A bench is one run, with all that it starts kept under dir.
type bench struct {
	rounds, calls, clients, soak int
	corpus, mcpgate              string

	dir     string
	targets []target
}

type part struct {
	name string
	run  func(*bench, context.Context) error
}

var parts = []part{
	{"small", (*bench).smallCalls},
	{"typical", (*bench).typicalCalls},
	{"large", (*bench).largeResults},
	{"catalog", (*bench).largeCatalog},
	{"scaling", (*bench).scaling},
	{"arguments", (*bench).largeArguments},
	{"memory", (*bench).memory},
	{"corpus", (*bench).corpusMemory},
}

func main() {
	run := run
	if len(os.Args) > 1 && os.Args[1] == "role" {
		run = runRole
	}
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	var b bench
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.IntVar(&b.rounds, "rounds", 7, "how often each subject is measured, in turn with the others")
	flags.IntVar(&b.calls, "calls", 8000, "small calls in one measurement")
	flags.IntVar(&b.clients, "clients", 16, "clients that call at once")
	flags.IntVar(&b.soak, "soak", 1_000_000, "calls over which memory must stay flat")
	flags.StringVar(&b.corpus, "corpus", "", "a folder of tools/list answers to measure memory with; without one, that is skipped")
	flags.StringVar(&b.mcpgate, "mcpgate", "", "the binary to measure; without one, it is built")
	only := flags.String("only", "small,typical,large,catalog,scaling,arguments,memory,corpus", "the parts to run")
	limit := flags.Duration("timeout", 30*time.Minute, "when to give up")
	if err := flags.Parse(args); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, *limit)
	defer cancel()

	var err error
	if b.dir, err = os.MkdirTemp("", "mcpgate-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if b.mcpgate == "" {
		b.mcpgate = filepath.Join(b.dir, "mcpgate")
		if out, err := exec.CommandContext(ctx, "go", "build", "-o", b.mcpgate, "./cmd/mcpgate").CombinedOutput(); err != nil {
			return fmt.Errorf("building mcpgate (run this from the root of the checkout): %w\n%s", err, out)
		}
	}
	// How much of a binary counts as resident depends on how it came into the page cache:
	// a third more if the linker has just written it. So it is read from disk, as an installed one is.
	if out, err := exec.CommandContext(ctx, "dd", "of="+b.mcpgate, "oflag=nocache", "conv=notrunc,fdatasync", "count=0").CombinedOutput(); err != nil {
		return fmt.Errorf("dropping %s from the page cache: %w\n%s", b.mcpgate, err, out)
	}
	fmt.Println(machine())
	for name := range strings.SplitSeq(*only, ",") {
		i := slices.IndexFunc(parts, func(p part) bool { return p.name == name })
		if i < 0 {
			return fmt.Errorf("-only: there is no part %q", name)
		}
		if err := parts[i].run(&b, ctx); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	b.printTargets()
	return nil
}
