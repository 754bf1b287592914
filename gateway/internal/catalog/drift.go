package catalog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/mcpgate/mcpgate/gateway/internal/outcome"
	"github.com/mcpgate/mcpgate/internal/lock"
	"github.com/mcpgate/mcpgate/internal/shell"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/seal"
)

// This file holds a call to the pin on the instance that takes it, where the tool may have drifted.

// A liveDefinition is one that an instance listed, and that the pin lets calls through to.
type liveDefinition struct {
	text json.RawMessage
	// contract is nil unless the tool is kept, and its input schema has drifted.
	contract *seal.Contract
	// It holds only under these settings, which a reload can change.
	keep, assertFormats bool
}

// checkDrift sorts what an upstream lists by its pin and by on_drift.
func checkDrift[T lock.Listed](u *Upstream, kind lock.Kind, pinned []lock.Item, listed []T) (_ lock.Result[T], kept []string) {
	if u.KeepOnDrift {
		return lock.CheckKeeping(kind, pinned, listed, u.Redact)
	}
	return lock.Check(pinned, listed, u.Redact), nil
}

// CheckPin checks that a pinned tool is still as approved on the very instance
// that takes its call. The catalog cannot know: a call may wait for a server to
// come back, and an isolated session has an instance of its own. If the tool has
// drifted and is kept, the call must fit its live schema as well.
func (c *Call) CheckPin(tools map[string]json.RawMessage) error {
	e := c.Entry
	if e.Upstream.Pin == nil {
		return nil
	}
	text, listed := tools[e.Tool.Name]
	if !listed {
		return withhold("`{tool}` is not available", "Do not call it again until the server offers it.",
			"Its server does not list it in this session at present. Another of its tools may have to switch it on first.")
	}
	keep, assertFormats := e.Upstream.KeepOnDrift, c.View.Sealing.AssertFormats
	live := e.Tool.live.Load()
	if live == nil || live.keep != keep || live.assertFormats != assertFormats || !bytes.Equal(live.text, text) {
		live = &liveDefinition{text: text, keep: keep, assertFormats: assertFormats}
		if err := e.admit(live); err != nil {
			return err
		}
		e.Tool.live.Store(live)
	}
	if live.contract == nil {
		return nil
	}
	// The arguments are in the server's shape by now, which is what Encode checks.
	_, err := live.contract.Encode(c.Arguments)
	if _, rejected := errors.AsType[*seal.Rejection](err); rejected {
		// The violations are left out, since they would quote the keys, values and patterns of the unapproved schema.
		return withhold("this call to `{tool}` is withheld", "Do not send the same arguments again until then.",
			"The arguments fit the approved schema, but not the one that the server has now. "+e.howToApprove())
	} else if err != nil {
		e.Tool.logBug(err)
		return errors.New("mcpgate could not check the arguments against the server's changed schema")
	}
	return nil
}

// admit compares a live definition with the approved one, and gives it a contract if it needs one.
func (e *Entry) admit(live *liveDefinition) error {
	t := e.Tool
	result, kept := checkDrift(e.Upstream, lock.KindTool, []lock.Item{{Name: t.Name, Definition: t.source}}, []lock.Item{{Name: t.Name, Definition: live.text}})
	if len(result.Approved) == 0 {
		return e.Unapproved()
	}
	fields, _ := wire.ParseObject(live.text) // It was parsed before, to find its name.
	if len(kept) == 0 || bytes.Equal(fields.Get("inputSchema"), t.Fields.Get("inputSchema")) {
		return nil
	}
	var err error
	live.contract, err = seal.Seal(fields.Get("inputSchema"), seal.Options{Profile: seal.Exact, AssertFormats: live.assertFormats, Overrides: t.Override.Schema})
	if err != nil {
		t.logBug(err)
		t.log.Warn("a tool's changed schema cannot be sealed, so its calls are withheld", "tool", t.Name, "reason", e.Upstream.Redact(err.Error()))
		return e.Unapproved()
	}
	return nil
}

// Unapproved rejects a call to a withheld tool. It quotes nothing of the new definition.
func (e *Entry) Unapproved() error {
	return withhold("`{tool}` is withheld", "Do not call it again until then.", "Its server has changed its definition since it was approved. "+e.howToApprove())
}

func (e *Entry) howToApprove() string {
	return fmt.Sprintf("Ask the user to review that with `mcpgate diff %s`, and to accept it with `mcpgate approve %[1]s %s`.",
		shell.Quote(e.Upstream.Name), shell.Quote(e.Upstream.Redact(e.Tool.Name)))
}

// withhold rejects a call that the pin does not let through.
func withhold(headline, advice, message string) error {
	cause := outcome.Cause{Reason: "withheld", Headline: headline, Advice: advice, Origin: "lock"}
	return cause.Reject(seal.Violation{Rule: "unapproved", Message: message})
}
