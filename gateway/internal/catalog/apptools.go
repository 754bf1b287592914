package catalog

import (
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/gateway/internal/authz"
	"github.com/mcpgate/mcpgate/gateway/internal/outcome"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/seal"
)

// This file has the tools as apps call them: by their servers' own names, and in their
// servers' own shape. A call does not say which app made it, or even that one did, so
// only the name tells. A host must refuse its apps what is listed for the model alone.

// servesApps reports whether the caller is a host of apps, and some upstream has one.
func (v *View) servesApps() bool { return v.apps != nil && hostsApps(v.Peer) }

// AppUpstreams returns how many upstreams have an app, or 0 if the caller is no host of apps.
func (v *View) AppUpstreams() int {
	if !v.servesApps() {
		return 0
	}
	return v.apps.upstreams
}

// ForApp reports whether only an app calls a tool by the entry's name.
func (e *Entry) ForApp() bool { return e.forApp || e.Tool.ui.notForModel }

// OpensApp reports whether a host shows an app when its model calls the entry.
func (e *Entry) OpensApp() bool { return !e.ForApp() && e.Tool.ui.resourceURI != "" }

// appEntries returns, by their own names, the view's tools that an app may call. One whose
// own name is also the model's name for it has the model's entry.
func (v *View) appEntries() map[string]*Entry {
	type key struct{}
	return Cached(v.Catalog, key{}, func() map[string]*Entry {
		entries := map[string]*Entry{}
		for _, e := range v.Entries {
			name := e.Tool.Name
			switch {
			case e.Tool.ui.notForApp || !slices.Contains(v.apps.owners[name], e.Upstream) || v.clashes(name):
			case e.Name == name && !e.Tool.ui.notForModel:
				entries[name] = e
			default:
				alias := *e
				alias.Name, alias.forApp = name, true
				entries[name] = &alias
			}
		}
		return entries
	})
}

// clashes reports whether a name that an app may call by could mean two tools.
func (v *View) clashes(name string) bool {
	owners, listed := v.apps.owners[name], v.byName[name]
	return len(owners) > 1 || len(owners) == 1 && listed != nil && (listed.Upstream != owners[0] || listed.Tool.Name != name)
}

// lookUp returns the entry that the caller means by a name, or nil.
func (v *View) lookUp(name string) (*Entry, error) {
	if !v.servesApps() {
		return v.byName[name], nil
	}
	if v.clashes(name) {
		return nil, v.clash(name)
	}
	if e := v.appEntries()[name]; e != nil {
		return e, nil
	}
	return v.byName[name], nil
}

// clash refuses an ambiguous name. It names only upstreams whose tool the caller may see.
func (v *View) clash(name string) error {
	var routes []string
	for _, e := range v.Entries {
		meant := e.Name == name || e.Tool.Name == name && slices.Contains(v.apps.owners[name], e.Upstream)
		if meant && authz.Visible(v.Rules, e.Target) {
			routes = append(routes, "/mcp/"+e.Upstream.Name)
		}
	}
	if routes == nil {
		return v.unknown(name)
	}
	return fmt.Errorf("%w %.128q: more than one tool has that name, and a call does not say whose app made it; connect to the app's upstream alone, at /mcp/NAME (%s)",
		outcome.ErrUnknownTool, name, strings.Join(slices.Compact(routes), " or "))
}

// sealingOf returns the options of the caller's contract for an entry.
func (v *View) sealingOf(e *Entry) seal.Options {
	if e.forApp {
		return v.appSealing()
	}
	return v.Sealing
}

func (v *View) appSealing() seal.Options {
	return seal.Options{Profile: seal.Exact, AssertFormats: v.Sealing.AssertFormats}
}

// AppTools yields what a host's list has besides the model's tools, since a host
// looks an app's call up in its list.
func (v *View) AppTools() iter.Seq2[*Entry, *seal.Contract] {
	return func(yield func(*Entry, *seal.Contract) bool) {
		if !v.servesApps() {
			return
		}
		aliases := v.appEntries()
		for _, e := range v.Entries {
			alias := aliases[e.Tool.Name]
			if alias == nil || !alias.forApp || alias.Tool != e.Tool || !v.offers(alias) {
				continue
			}
			if contract := e.Tool.Contract(v.appSealing()); contract != nil && !yield(alias, contract) {
				return
			}
		}
	}
}

// NeededByApps reports whether a host must find one of the model's tools in its list:
// to show the tool's app, or to let an app call it.
func (v *View) NeededByApps(e *Entry) bool {
	return v.servesApps() && (e.Tool.ui.resourceURI != "" || v.appEntries()[e.Name] == e)
}

// WithUI gives a definition the URI of its app, and tells a host who may call it by this name.
func (v *View) WithUI(e *Entry, definition wire.Object) wire.Object {
	if v.apps == nil {
		return definition
	}
	meta := v.withListedURI(e, definition.Object("_meta"))
	if v.servesApps() && v.appEntries()[e.Name] != e || e.forApp {
		ui, visibility := meta.Object("ui"), `["model"]`
		if e.forApp {
			visibility = `["app"]`
			if !e.Tool.ui.notForModel {
				ui = ui.Without("entrypoints") // The model's entry has them, and a host would offer them twice.
			}
		}
		meta = meta.With("ui", ui.With("visibility", json.RawMessage(visibility)).JSON())
	}
	return definition.With("_meta", meta.JSON())
}

// CheckForModel returns an error if the call's tool is one that only an app has by that name.
func (c *Call) CheckForModel() error {
	if e := c.Entry; e != nil && e.ForApp() {
		return c.View.unknown(c.Name)
	}
	return nil
}

// chooseContract settles whose call it is, where an app and the model have one name for a tool.
// It is the app's if it fits the server's own shape, and not the model's contract.
func (c *Call) chooseContract() {
	v, e := c.View, c.Entry
	if c.Wrapped || e.forApp || !v.servesApps() || v.appEntries()[c.Name] != e {
		return
	}
	if _, err := c.Contract.Check(c.Sent); err == nil {
		return
	}
	if own := e.Tool.Contract(v.appSealing()); own != nil {
		if _, err := own.Check(c.Sent); err == nil {
			c.Contract = own
		}
	}
}
