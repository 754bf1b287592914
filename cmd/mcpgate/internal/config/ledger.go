package config

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/ledger"
)

// LedgerSettings say where the ledger is, and what it keeps.
type LedgerSettings struct {
	LedgerURL       DatabaseURL `key:"ledger" help:"URL of a PostgreSQL database to keep the ledger in, instead of the state folder"`
	RecordArguments string      `key:"record_arguments" choices:"none rejected all" help:"whose arguments the ledger keeps: none, rejected or all"`
	LedgerMaxAge    Period      `key:"ledger_max_age" help:"how long the ledger keeps a record"`
	LedgerMaxSize   Size        `key:"ledger_max_size" help:"how much room the ledger's records may take"`
	KeyLifetime     Period      `key:"key_lifetime" help:"how long an idempotency key outlives its call"`
	CallIDKeys      bool        `key:"call_id_keys" help:"take a provider's call id, with its thread, as an idempotency key"`
	LoginKey        string      `key:"login_key" help:"a random text of 32 characters or more, under which callers' logins are encrypted"`
}

func ledgerDefaults() LedgerSettings {
	return LedgerSettings{
		RecordArguments: "rejected", LedgerMaxAge: Period(ledger.DefaultMaxAge),
		LedgerMaxSize: ledger.DefaultMaxBytes, KeyLifetime: Period(ledger.DefaultKeyLifetime),
	}
}

// A DatabaseURL may hold a password. It is empty for the file in the state folder.
type DatabaseURL string

// UnmarshalText accepts postgres://….
func (u *DatabaseURL) UnmarshalText(text []byte) error {
	if *u = DatabaseURL(text); *u == "" {
		return nil
	}
	return ledger.CheckURL(string(text))
}

// A Period is a length of time above zero, which may be in days.
type Period time.Duration

// UnmarshalText accepts what [ledger.ParsePeriod] does.
func (p *Period) UnmarshalText(text []byte) error {
	period, err := ledger.ParsePeriod(string(text))
	*p = Period(period)
	return err
}

func (p Period) String() string { return time.Duration(p).String() }

// A Size is a number of bytes above zero.
type Size int64

// UnmarshalText accepts 512MiB, 2GB and the like.
func (s *Size) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	if err != nil || size < 1000 || size > math.MaxInt64 {
		return fmt.Errorf("%q is not a size of 1kB or more; write it with a unit, as in 512MiB or 2GB", text)
	}
	*s = Size(size)
	return nil
}

func (s Size) String() string { return humanize.IBytes(uint64(s)) }

// Scope names the configuration in a ledger, the same by whichever path it was reached.
func (c *Config) Scope() string {
	if c.LedgerURL != "" {
		// Replicas are one gateway, and share their keys, wherever each has its file.
		return "replicas"
	}
	if c.File == "" {
		return ""
	}
	path, _ := filepath.Abs(c.File) // It was resolved once already, to be read.
	// Only the folder: a file that is a link may be swapped for another, as Kubernetes does.
	folder, _ := filepath.EvalSymlinks(filepath.Dir(path))
	return filepath.Join(cmp.Or(folder, filepath.Dir(path)), filepath.Base(path))
}

// Ledger says where the ledger is, for a command that reads it.
func (c *Config) Ledger() ledger.Config {
	return ledger.Config{Dir: string(c.StateDir), URL: string(c.LedgerURL)}
}

func (c *Config) ledger() gateway.LedgerConfig {
	return gateway.LedgerConfig{
		URL: string(c.LedgerURL), Scope: c.Scope(), RecordArguments: gateway.Recording(c.RecordArguments), MaxAge: time.Duration(c.LedgerMaxAge),
		MaxBytes: int64(c.LedgerMaxSize), KeyLifetime: time.Duration(c.KeyLifetime), CallIDKeys: c.CallIDKeys, LoginKey: c.LoginKey,
	}
}
