package upstreams

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/mcpgate/mcpgate/internal/wire"
)

const (
	// Limits on a list, so that an endless cursor ends.
	maxPages     = 10_000
	maxListBytes = 256 << 20
	// maxLists is how many lists of resources are read at once.
	maxLists = 16
	// promptsTimeout is as long as a server's tools wait for its prompts.
	promptsTimeout = 10 * time.Second
)

// A Listing is what a server offers. Its resources, which can be many and can
// change unannounced, are read on demand.
type Listing struct {
	// Revision is the version of MCP in which mcpgate speaks to the server.
	Revision string
	// ServerName and ServerVersion are what the server says that it is, if anything.
	ServerName, ServerVersion string
	// Capabilities is the server's object of that name.
	Capabilities json.RawMessage
	// Instructions are the server's advice to a model, if it has any.
	Instructions string
	Tools        []Tool
	Prompts      []Prompt
	// TTL is how long the server lets its lists be cached.
	TTL time.Duration
	// Announced names the list_changed notifications that led to this listing.
	//
	// Deprecated: It is for the gateway package alone.
	Announced []string
}

// A Tool is one entry of a server's list of tools.
type Tool struct {
	Name string
	// Definition is the whole entry, as the server wrote it.
	Definition json.RawMessage
}

// A Prompt is one entry of a server's list of prompts.
type Prompt struct {
	Name string
	// Definition is the whole entry, as the server wrote it.
	Definition json.RawMessage
}

// A Resource is one entry of a server's list of resources, or of templates.
type Resource struct {
	// URI is the uri, or the uriTemplate.
	URI string
	// Definition is the whole entry, as the server wrote it.
	Definition json.RawMessage
}

// Resources reads every page of the server's resources, for the client of a
// [Caller.Session]. Errors are those of [Server.Do].
func (s *Server) Resources(ctx context.Context, session string) ([]Resource, error) {
	return s.resources(ctx, session, listKind{"resource", wire.MethodListResources, "resources", "uri"})
}

// Templates is [Server.Resources] for resource templates.
func (s *Server) Templates(ctx context.Context, session string) ([]Resource, error) {
	return s.resources(ctx, session, listKind{"template", wire.MethodListTemplates, "resourceTemplates", "uriTemplate"})
}

func (s *Server) resources(ctx context.Context, session string, of listKind) (resources []Resource, err error) {
	err = s.withConn(ctx, &s.lists, func(ctx context.Context, c *conn, timer *requestTimer) error {
		// Each page counts as a call, so that what it causes is not taken for another client's.
		entries, _, err := c.list(ctx, of, func(ctx context.Context, method string, params wire.Object) (json.RawMessage, error) {
			return c.track(c.ownRequest(method, params), &call{ctx: ctx, caller: Caller{Session: session}, timer: timer, noRelay: true})
		})
		for _, entry := range entries {
			resources = append(resources, Resource{entry.Name, entry.Definition})
		}
		if _, refused := errors.AsType[*RPCError](err); err != nil && !refused && !errors.Is(err, ErrNotSent) {
			return outcomeUnknown(err)
		}
		return err
	})
	return resources, err
}

// A listKind says which method reads a list, which member of the result holds
// it, and which key identifies an entry.
type listKind struct{ noun, method, member, key string }

// addKeys adds the keys of a page's entries to a set, and reports whether any was new.
func (of listKind) addKeys(keys map[string]bool, page []json.RawMessage) bool {
	before := len(keys)
	for _, definition := range page {
		fields, _ := wire.ParseObject(definition)
		keys[fields.Text(of.key)] = true
	}
	return len(keys) > before
}

func (c *conn) emptyListing() Listing {
	return Listing{
		Revision: string(c.revision), ServerName: c.serverInfo.Text("name"), ServerVersion: c.serverInfo.Text("version"),
		Capabilities: c.capabilities.JSON(), Instructions: c.instructions, TTL: 24 * time.Hour,
	}
}

// read brings up to date the lists that the notifications are about.
func (c *conn) read(ctx context.Context, listing *Listing, changed ...string) error {
	if slices.Contains(changed, wire.MethodToolsChanged) {
		tools, ttl, err := c.list(ctx, listKind{"tool", wire.MethodListTools, "tools", "name"}, c.request)
		c.renew(wire.MethodToolsChanged, ttl, err)
		if err != nil {
			if c.freshness.isStale(wire.MethodPromptsChanged) {
				c.renew(wire.MethodPromptsChanged, 0, err) // They are not read either.
			}
			return fmt.Errorf("%s: %w", wire.MethodListTools, err)
		}
		listing.Tools, listing.TTL = tools, min(listing.TTL, max(ttl, 0))
		c.remember(tools)
	}
	if slices.Contains(changed, wire.MethodPromptsChanged) && !wire.Absent(c.capabilities.Get("prompts")) {
		ctx, cancel := context.WithTimeout(ctx, promptsTimeout)
		defer cancel()
		entries, ttl, err := c.list(ctx, listKind{"prompt", wire.MethodListPrompts, "prompts", "name"}, c.request)
		c.renew(wire.MethodPromptsChanged, ttl, err)
		if err != nil {
			c.log.Warn("cannot read the list of prompts", "error", c.redactor.Error(err))
			return nil // The tools are served without them.
		}
		listing.Prompts, listing.TTL = nil, min(listing.TTL, max(ttl, 0))
		for _, entry := range entries {
			listing.Prompts = append(listing.Prompts, Prompt(entry))
		}
	}
	return nil
}

// remember keeps what calls need to know of the tools.
func (c *conn) remember(tools []Tool) {
	definitions, mirrors := make(map[string]json.RawMessage, len(tools)), map[string]wire.ParamHeaders{}
	for _, tool := range tools {
		definitions[tool.Name] = tool.Definition
		if c.revision == wire.Stateless && c.cfg.URL != "" {
			fields, _ := wire.ParseObject(tool.Definition)
			mirrors[tool.Name] = wire.ReadParamHeaders(fields.Get("inputSchema"))
		}
	}
	c.mirrors.Store(&mirrors)
	c.tools.Store(&definitions)
}

type requestFunc func(ctx context.Context, method string, params wire.Object) (json.RawMessage, error)

func (c *conn) list(ctx context.Context, of listKind, request requestFunc) (entries []Tool, ttl time.Duration, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, listTimeout, errTooSlow)
	defer cancel()
	var (
		definitions []json.RawMessage
		cursor      json.RawMessage
		cursors     = map[string]bool{}
		keys        = map[string]bool{}
		size        int
	)
	for range maxPages {
		raw, err := request(ctx, of.method, wire.Object{{Key: "cursor", Value: cursor}})
		if answer, ok := errors.AsType[*RPCError](err); ok && answer.Code == wire.CodeMethodNotFound && cursor == nil {
			return nil, noTTL, nil // The server has none of this kind.
		}
		// An empty cursor is still a cursor, but some servers mean the end by it. They
		// then refuse it, or repeat themselves.
		mayBeEnd := string(cursor) == `""`
		if _, refused := errors.AsType[*RPCError](err); mayBeEnd && (refused || statusOf(err) == http.StatusBadRequest) {
			c.log.Debug("the server refuses its own empty cursor, so the list ends there", "error", c.redactor.Error(err))
			return c.addressable(definitions, of), ttl, nil
		}
		if err != nil {
			return nil, 0, err
		}
		size += len(raw)
		if size > maxListBytes {
			return nil, 0, fmt.Errorf("the list is larger than the limit of %d MiB", maxListBytes>>20)
		}
		result, page, err := readPage(raw, of.member)
		if err != nil {
			return nil, 0, err
		}
		if pageTTL := ttlOf(result); cursor == nil || pageTTL < ttl {
			ttl = pageTTL
		}
		cursor = result.Get("nextCursor")
		if isNew := of.addKeys(keys, page); mayBeEnd && !isNew && (len(page) > 0 || cursors[string(cursor)]) {
			return c.addressable(definitions, of), ttl, nil
		}
		definitions = append(definitions, page...)
		if wire.Absent(cursor) {
			return c.addressable(definitions, of), ttl, nil
		}
		if cursors[string(cursor)] && string(cursor) != `""` {
			return nil, 0, errors.New("the server repeats a cursor, so its list never ends")
		}
		cursors[string(cursor)] = true
	}
	return nil, 0, fmt.Errorf("the list is longer than the limit of %d pages", maxPages)
}

func ttlOf(result wire.Object) time.Duration {
	if wire.Absent(result.Get("ttlMs")) {
		return noTTL
	}
	ms, _ := strconv.ParseUint(string(result.Get("ttlMs")), 10, 32)
	return time.Duration(ms) * time.Millisecond
}

func readPage(raw json.RawMessage, member string) (result wire.Object, definitions []json.RawMessage, err error) {
	if result, err = wire.ParseObject(raw); err != nil {
		return nil, nil, fmt.Errorf("cannot read the result: %w", err)
	}
	// Go servers write an empty list as null.
	if list := result.Get(member); string(list) != "null" {
		if definitions, err = wire.ParseArray(list); err != nil {
			return nil, nil, fmt.Errorf("cannot read %q in the result: %w", member, err)
		}
	}
	return result, definitions, nil
}

// addressable keeps the entries that a request could address.
func (c *conn) addressable(definitions []json.RawMessage, of listKind) []Tool {
	entries := make([]Tool, 0, len(definitions))
	taken := make(map[string]bool, len(definitions))
	for i, definition := range definitions {
		fields, err := wire.ParseObject(definition)
		name := fields.Text(of.key)
		switch {
		case err != nil:
		case name == "":
			err = fmt.Errorf("it has no %s", of.key)
		case taken[name]:
			err = fmt.Errorf("an earlier %s has the same %s", of.noun, of.key)
		default:
			taken[name] = true
			entries = append(entries, Tool{Name: name, Definition: bytes.Clone(definition)}) // Keeping one must not keep its page.
			continue
		}
		c.log.Warn(of.noun+" set aside", "position", i+1, of.noun, c.redactor(name), "reason", err)
	}
	return entries
}
