package console

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/explain"
	"github.com/mcpgate/mcpgate/internal/jsontree"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/seal"
)

type upstream struct {
	ledger.Upstream
	// Key stands in addresses for the configuration's path and the name.
	Key string
}

// A project is one configuration's upstreams.
type project struct {
	Config    string
	Upstreams []upstream
}

func keyOf(u ledger.Upstream) string {
	return ledger.Digest(jsontree.Strings(u.Config, u.Name).Append(nil))[:12]
}

func (c *Console) overview(r *http.Request, l *ledger.Ledger) (view, error) {
	all, err := l.Upstreams.List(r.Context())
	if err != nil {
		return view{}, err
	}
	projects := []project{{Config: c.scope}}
	for _, u := range all {
		i := slices.IndexFunc(projects, func(p project) bool { return p.Config == u.Config })
		if i < 0 {
			i, projects = len(projects), append(projects, project{Config: u.Config})
		}
		projects[i].Upstreams = append(projects[i].Upstreams, upstream{u, keyOf(u)})
	}
	projects = slices.DeleteFunc(projects, func(p project) bool { return p.Upstreams == nil })
	stopped, err := l.Calls.List(r.Context(), ledger.Filter{Outcomes: []ledger.Outcome{ledger.Rejected, ledger.Denied, ledger.NotSent, ledger.Unknown}}, 8)
	return view{Title: "Upstreams", Section: "upstreams", template: "overview", Data: struct {
		Projects []project
		Calls    []explain.Call
		Where    string
	}{projects, explain.Calls(stopped...), l.Name()}}, err
}

func findUpstream(r *http.Request, l *ledger.Ledger) (upstream, bool, error) {
	all, err := l.Upstreams.List(r.Context())
	for _, u := range all {
		if key := keyOf(u); key == r.PathValue("key") {
			return upstream{u, key}, true, err
		}
	}
	return upstream{}, false, err
}

// A sealedTool is a tool with the contract that its gateway serves, or would serve
// under another profile.
type sealedTool struct {
	ledger.Tool
	Description string
	Profile     seal.Profile
	Changes     []seal.Change
	SetAside    string

	source, contract json.RawMessage
}

func sealTool(tool ledger.Tool, profile seal.Profile) (sealedTool, error) {
	definition, _ := wire.ParseObject(tool.Definition) // The gateway wrote it from an object.
	s := sealedTool{Tool: tool, Description: definition.Text("description"), source: definition.Get("inputSchema")}
	var opts seal.Options
	if err := json.Unmarshal(tool.Sealing, &opts); err != nil {
		return s, err
	}
	s.Profile = opts.Profile
	if tool.Overridden != nil {
		s.contract, s.SetAside = tool.Overridden.Contract, tool.Overridden.Error
		return s, json.Unmarshal(tool.Overridden.Changes, &s.Changes)
	}
	s.Profile = cmp.Or(profile, opts.Profile)
	opts.Profile = s.Profile
	if contract, err := seal.Seal(s.source, opts); err != nil {
		s.SetAside = err.Error()
	} else {
		s.contract, s.Changes = contract.Schema(), contract.Changes()
	}
	return s, nil
}

// Warnings counts the changes that are warnings.
func (s sealedTool) Warnings() int {
	return len(slices.DeleteFunc(slices.Clone(s.Changes), func(c seal.Change) bool { return c.Level != seal.Warning }))
}

func noSuch(what string) view {
	return errorPage(http.StatusNotFound, "There is no such "+what, "No gateway that uses this ledger has it now.")
}

func upstreamPage(r *http.Request, l *ledger.Ledger) (view, error) {
	u, ok, err := findUpstream(r, l)
	if !ok {
		return noSuch("upstream"), err
	}
	tools := make([]sealedTool, len(u.Tools))
	for i, tool := range u.Tools {
		if tools[i], err = sealTool(tool, ""); err != nil {
			return view{}, err
		}
	}
	return view{Title: u.Name, Section: "upstreams", template: "upstream", Data: struct {
		Upstream upstream
		Tools    []sealedTool
	}{u, tools}}, nil
}

// A comparedLine is marked if the other side lacks it.
type comparedLine struct {
	explain.Line
	Differs bool
}

func compare(these, those []explain.Line) []comparedLine {
	there := map[[2]string]bool{}
	for _, line := range those {
		there[[2]string{line.Path, line.Value}] = true
	}
	lines := make([]comparedLine, len(these))
	for i, line := range these {
		lines[i] = comparedLine{line, those != nil && !there[[2]string{line.Path, line.Value}]}
	}
	return lines
}

func toolPage(r *http.Request, l *ledger.Ledger) (view, error) {
	u, _, err := findUpstream(r, l)
	i := slices.IndexFunc(u.Tools, func(t ledger.Tool) bool { return t.Name == r.PathValue("tool") })
	profile := seal.Profile(r.URL.Query().Get("profile"))
	if i < 0 {
		return noSuch("tool"), err
	}
	if profile != "" && !slices.Contains(seal.Profiles(), profile) {
		return noSuch("profile"), nil
	}
	s, err := sealTool(u.Tools[i], profile)
	source, contract := explain.Lines(s.source), explain.Lines(s.contract)
	return view{Title: s.Name, Section: "upstreams", template: "tool", Data: struct {
		Upstream         upstream
		Tool             sealedTool
		Profiles         []seal.Profile
		Source, Contract []comparedLine
	}{u, s, seal.Profiles(), compare(source, contract), compare(contract, source)}}, err
}
