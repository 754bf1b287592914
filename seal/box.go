package seal

import (
	"slices"

	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// A box is a value wrapped in an object of one key, so that it cannot be taken
// for another: null for "left out", or one branch of a union for the next.
type box struct {
	key    string
	inside *choice
	at     string
	// keepsNull is set if the box tells null from absent, rather than branch from branch.
	keepsNull bool
}

func (x *box) schema(w *writer) draft {
	inside := x.inside.schema(w)
	// What the value is for goes on the box; how to write it stays inside.
	// So does what the source says of null, which is true only there.
	var source []string
	if !x.keepsNull || !slices.ContainsFunc(inside.source, mentionsNull) {
		source, inside.source = inside.source, nil
	}
	d := w.closedObject(jsontree.Obj(x.key, w.finish(inside)), []string{x.key})
	d.source = source
	if x.keepsNull {
		w.report(threeState, x.at, `Absent and null differ here, so a value is written as {"value": …}, and a bare null means absent.`)
		d.say(`null leaves it out; {"value":null} sends null.`)
	} else {
		w.report(branchWrapped, x.at, `This branch could be mistaken for another, so it is written as {%q: …}.`, x.key)
		d.say("The value goes under " + quote(x.key) + ".")
	}
	return d
}

func (x *box) restore(w *walk, v jsontree.Value) jsontree.Value {
	if !w.hasExactly(v, x.key) {
		return v
	}
	return w.visit(x.inside, v.Member(x.key))
}

func (x *box) encode(w *walk, v jsontree.Value) jsontree.Value {
	return jsontree.Obj(x.key, w.visit(x.inside, v))
}

func (x *box) sent() typeSet { return objectType }

func (x *box) expected() string { return `{"` + x.key + `": …} holding ` + x.inside.expected() }
