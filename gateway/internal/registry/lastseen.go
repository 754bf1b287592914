package registry

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/mcpgate/mcpgate/internal/atomicfile"
	"github.com/mcpgate/mcpgate/internal/lock"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/upstreams"
)

const (
	lastSeenVersion = "1"
	// Every change to an upstream's settings leaves a file behind.
	lastSeenLifetime = 90 * 24 * time.Hour
)

// lastSeen keeps each upstream's latest list in the state folder. It only ever
// saves time, so its failures are logged and cost nothing else.
type lastSeen struct{ stateDir string }

// path names a file by a hash of all that decides which server answers, and
// with what rights. The upstream's name does not: projects share the folder,
// and each may have its own "files".
func (s lastSeen) path(cfg upstreams.Config) string {
	dir := ""
	if cfg.Command != "" {
		dir, _ = filepath.Abs(cfg.Dir) // Without a working directory, the rest must do.
	}
	identity := fmt.Appendf(nil, "%q %q %q %q %q %q", cfg.Command, cfg.Args, cfg.Env, dir, cfg.URL, cfg.Headers)
	return filepath.Join(s.stateDir, "tools", fmt.Sprintf("%x.json", sha256.Sum256(identity)))
}

func (s lastSeen) load(cfg upstreams.Config, log *slog.Logger) (upstreams.Listing, bool) {
	if s.stateDir == "" {
		return upstreams.Listing{}, false
	}
	listing, err := readLastSeen(s.path(cfg))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		log.Warn("ignoring the last seen tools", "file", s.path(cfg), "error", err)
	}
	return listing, err == nil
}

func readLastSeen(path string) (listing upstreams.Listing, err error) {
	data, err := os.ReadFile(filepath.Clean(path))
	if err != nil {
		return listing, err
	}
	file, err := wire.ParseObject(data)
	if err != nil {
		return listing, err
	}
	if version := string(file.Get("version")); version != lastSeenVersion {
		return listing, fmt.Errorf("the file has version %.16q, and this mcpgate reads %s", version, lastSeenVersion)
	}
	listing.Instructions = file.Text("instructions")
	if listing.Tools, err = parseList[upstreams.Tool](file.Get("tools")); err == nil && file.Get("prompts") != nil {
		listing.Prompts, err = parseList[upstreams.Prompt](file.Get("prompts"))
	}
	return listing, err
}

func parseList[T lock.Listed](list json.RawMessage) ([]T, error) {
	definitions, err := wire.ParseArray(list)
	entries := make([]T, len(definitions))
	for i, definition := range definitions {
		fields, err := wire.ParseObject(definition)
		if err != nil || fields.Text("name") == "" {
			return nil, fmt.Errorf("entry %d is damaged", i+1)
		}
		entries[i] = T(upstreams.Tool{Name: fields.Text("name"), Definition: bytes.Clone(definition)}) // Keeping one must not keep the file.
	}
	return entries, err
}

func formatList[T lock.Listed](entries []T) json.RawMessage {
	definitions := make([]json.RawMessage, len(entries))
	for i, entry := range entries {
		definitions[i] = upstreams.Tool(entry).Definition
	}
	return wire.Array(definitions...)
}

func (s lastSeen) save(cfg upstreams.Config, listing upstreams.Listing, log *slog.Logger) {
	if s.stateDir == "" {
		return
	}
	file := wire.Object{
		{Key: "version", Value: json.RawMessage(lastSeenVersion)},
		{Key: "tools", Value: formatList(listing.Tools)},
		{Key: "prompts", Value: formatList(listing.Prompts)},
		{Key: "instructions", Value: wire.String(cfg.Redactor()(listing.Instructions))},
	}
	path := s.path(cfg)
	if err := atomicfile.Replace(path, file.JSON()); err != nil {
		log.Warn("cannot keep the tool list, so the next start will wait for it", "error", err)
		return
	}
	prune(filepath.Dir(path))
}

// prune removes old lists and drafts, and nothing else: the state folder may
// be one in which the user has a "tools" of their own.
func prune(dir string) {
	ours := regexp.MustCompile(`^[0-9a-f]{64}\.json`)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && ours.MatchString(entry.Name()) && time.Since(info.ModTime()) > lastSeenLifetime {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
