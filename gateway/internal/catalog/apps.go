package catalog

import (
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/wire"
)

// This file has what a catalog knows of MCP Apps, and the resources that hold them.
// An app is a page that a client shows for a tool, and that calls its server's tools.

const (
	uiScheme = "ui://"
	// qualifiedPrefix starts a URI that also names its upstream.
	qualifiedPrefix = uiScheme + "mcpgate/"
)

// toolUI is what a tool's _meta says of apps. The zero value is for a tool that says nothing.
type toolUI struct {
	resourceURI            string
	notForModel, notForApp bool
}

func readToolUI(meta wire.Object) (t toolUI) {
	ui := meta.Object("ui")
	for _, uri := range []string{meta.Text("ui/resourceUri"), ui.Text("resourceUri")} { // The first is deprecated.
		if strings.HasPrefix(uri, uiScheme) {
			t.resourceURI = uri
		}
	}
	var visibility []string
	if text := ui.Get("visibility"); !wire.Absent(text) && json.Unmarshal(text, &visibility) == nil {
		t.notForModel, t.notForApp = !slices.Contains(visibility, "model"), !slices.Contains(visibility, "app")
	}
	return t
}

// An appResource is an app's page, by its upstream's own URI.
type appResource struct {
	upstream *Upstream
	uri      string
}

func (r appResource) qualified() string {
	return qualifiedPrefix + url.PathEscape(r.upstream.Name) + "/" + strings.TrimPrefix(r.uri, uiScheme)
}

// apps is what the upstreams that have an app lay claim to.
type apps struct {
	// resources has each page by its qualified URI, and by its own unless that is ambiguous.
	resources map[string]appResource
	// owners has, for a tool's own name, the upstreams whose apps may call by it. It counts
	// tools that are not served, so that a call to one of those never goes to another upstream.
	owners map[string][]*Upstream
	// upstreams counts those that have an app.
	upstreams int
}

// findApps returns nil if no upstream has an app.
func findApps(all []Upstream) *apps {
	var found *apps
	ambiguous := map[string]bool{}
	for i := range all {
		u := &all[i]
		if !u.hasApp() {
			continue
		}
		if found == nil {
			found = &apps{resources: map[string]appResource{}, owners: map[string][]*Upstream{}}
		}
		found.upstreams++
		for _, name := range u.ownNames() {
			found.owners[name] = append(found.owners[name], u)
		}
		for _, t := range u.Tools {
			r := appResource{u, t.ui.resourceURI}
			if r.uri == "" {
				continue
			}
			found.resources[r.qualified()] = r
			if other, taken := found.resources[r.uri]; strings.HasPrefix(r.uri, qualifiedPrefix) {
				continue // It could pass for another upstream's.
			} else if taken && other != r {
				ambiguous[r.uri] = true
			}
			found.resources[r.uri] = r
		}
	}
	for uri := range ambiguous {
		delete(found.resources, uri)
	}
	return found
}

func (u *Upstream) hasApp() bool {
	return slices.ContainsFunc(u.Tools, func(t *Tool) bool { return t.ui.resourceURI != "" || t.ui.notForModel })
}

// ownNames returns the names that the server has for its tools, served or not.
func (u *Upstream) ownNames() []string {
	var names []string
	for _, t := range u.Tools {
		names = append(names, t.Name)
	}
	if u.Reported != nil {
		for _, t := range u.Reported.Tools {
			names = append(names, t.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func hostsApps(p *peer.Peer) bool {
	return p.Request != nil && wire.HasExtension(p.Request.Client.Capabilities, wire.ExtensionApps)
}

// AdvertiseApps adds the extension to the gateway's capabilities if an upstream has an app.
// A handshake is for good, so a host is also told while an upstream has yet to list its tools.
func (c *Catalog) AdvertiseApps(capabilities wire.Object, p *peer.Peer) wire.Object {
	if c.apps == nil && (c.Listable() || !hostsApps(p)) {
		return capabilities
	}
	return wire.WithApps(capabilities)
}

// AppResource returns the upstream whose tool has the page that clients know by a URI,
// and that upstream's own URI for it. For any other URI it returns nil, and the URI.
func (c *Catalog) AppResource(uri string) (*Upstream, string) {
	if c.apps != nil {
		if r, ok := c.apps.resources[uri]; ok {
			return r.upstream, r.uri
		}
	}
	return nil, uri
}

// ListedURI returns the URI by which clients know an upstream's resource. It differs
// only for an app's page whose URI is ambiguous.
func (c *Catalog) ListedURI(u *Upstream, uri string) string {
	if c.apps == nil {
		return uri
	}
	r := appResource{u, uri}
	if qualified := r.qualified(); c.apps.resources[uri] != r && c.apps.resources[qualified] == r {
		return qualified
	}
	return uri
}

// withListedURI makes a tool's _meta name its page as clients know it, under whichever keys it does.
func (c *Catalog) withListedURI(e *Entry, meta wire.Object) wire.Object {
	own := e.Tool.ui.resourceURI
	listed := c.ListedURI(e.Upstream, own)
	if listed == own {
		return meta
	}
	for _, key := range []string{"ui/resourceUri", "openai/outputTemplate"} {
		if meta.Text(key) == own {
			meta = meta.With(key, wire.String(listed))
		}
	}
	return meta.With("ui", meta.Object("ui").With("resourceUri", wire.String(listed)).JSON())
}
