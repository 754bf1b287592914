package seal_test

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/seal"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the first seed of the property tests")
	schemas   = flag.Uint64("schemas", 120, "how many random schemas the property tests try")
)

func TestLaws(t *testing.T) {
	t.Parallel()
	reached := 0
	for seed := *firstSeed; seed < *firstSeed+*schemas; seed++ {
		source, g := generate(t, seed)
		schema := marshal(t, source.schema)
		valid := oracle(t, decode(t, schema))
		for _, profile := range seal.Profiles() {
			contract := mustSeal(t, string(schema), profile)
			l := laws{t, profile, schema, contract, valid, oracle(t, advertised(t, contract))}
			l.accepted()
			l.legible(source.schema)
			l.visible()
			for range 8 {
				g.strayed = false
				meant := marshal(t, source.sample(0))
				l.sound(meant)
				if g.strayed {
					continue
				}
				if sent := l.complete(meant); sent != nil {
					reached++
					l.closed(g, decode(t, sent))
					l.sound(marshal(t, g.spoil(decode(t, sent))))
				}
			}
			if t.Failed() {
				t.Fatalf("with -seed %d -schemas 1, under %s\nsource:   %s\ncontract: %s", seed, profile, schema, contract.Schema())
			}
		}
	}
	if least := int(*schemas) * 10; reached < least {
		t.Errorf("only %d samples were valid; want %d or more, or the laws are hardly tested", reached, least)
	}
}

type laws struct {
	*testing.T
	profile     seal.Profile
	source      []byte
	contract    *seal.Contract
	valid, fits func([]byte) bool
}

func (l laws) accepted() {
	for _, why := range refusals(decode(l, l.contract.Schema()).(object), l.profile) {
		l.Errorf("not accepted: %s", why)
	}
}

func (l laws) sound(sent []byte) {
	restored, err := l.contract.Check(sent)
	if err == nil && !l.valid(restored) {
		l.Errorf("not sound: %s was restored to %s, which the source refuses", sent, restored)
	}
	repaired, repairs, repairErr := l.contract.Repair(sent, seal.Tolerance{OnMismatch: seal.MismatchForgive})
	if repairErr == nil && (!l.valid(repaired) || (err == nil) != (len(repairs) == 0) || err == nil && !bytes.Equal(repaired, restored)) {
		l.Errorf("%s was repaired to %s, by %+v; without repair: %s, %v", sent, repaired, repairs, restored, err)
	}
	if err != nil && strings.Contains(err.Error(), "internal error") {
		l.Errorf("%s: %v", sent, err)
	}
}

// complete returns the encoding of a call, if the source allows it.
func (l laws) complete(meant []byte) []byte {
	sent, err := l.contract.Encode(meant)
	if !l.valid(meant) {
		if err == nil {
			l.Errorf("%s was encoded, though the source refuses it", meant)
		}
		return nil
	}
	if err != nil {
		l.Errorf("not complete: %s has no encoding: %v", meant, err)
		return nil
	}
	if !l.fits(sent) {
		l.Errorf("not complete: %s encodes to %s, outside the contract", meant, sent)
	}
	restored, err := l.contract.Check(sent)
	if err != nil || !reflect.DeepEqual(decode(l, restored), decode(l, meant)) {
		l.Errorf("not complete: %s, sent as %s, came back as %s, %v", meant, sent, restored, err)
	}
	return sent
}

func (l laws) closed(g *generator, sent any) {
	objects := map[string]object{}
	var collect func(value any, at string)
	collect = func(value any, at string) {
		switch value := value.(type) {
		case object:
			objects[at] = value
			for key, child := range value {
				collect(child, at+"/"+key)
			}
		case []any:
			for i, child := range value {
				collect(child, fmt.Sprint(at, "/", i))
			}
		}
	}
	collect(sent, "")
	at := pick(g, slices.Sorted(maps.Keys(objects))...)
	objects[at]["invented"] = true
	invented := marshal(l, sent)
	if isNative(l.profile) && (at != "" || l.fits(invented)) {
		return // it may have landed in a native map, where it is data
	}
	_, err := l.contract.Check(invented)
	if !slices.ContainsFunc(violations(l, err), func(v seal.Violation) bool { return v.Path == at+"/invented" && v.Rule == "unknown-key" }) {
		l.Errorf("not closed: %s gave %v", invented, err)
	}
}

var description = regexp.MustCompile(`About \d+`)

func (l laws) legible(source object) {
	// Only JSON text, a field that nothing fits and an unused definition may hide a description.
	for _, c := range l.contract.Changes() {
		if c.Rule == "field-removed" || c.Rule == "no-value-fits" || c.Rule == "json-text" && strings.Contains(c.Message, "deeper") {
			return
		}
	}
	used := maps.Clone(source)
	delete(used, "$defs")
	for _, text := range description.FindAll(marshal(l, used), -1) {
		if !bytes.Contains(l.contract.Schema(), text) {
			l.Errorf("not legible: %q is lost", text)
		}
	}
}

func (l laws) visible() {
	again := mustSeal(l, string(l.source), l.profile)
	if !bytes.Equal(again.Schema(), l.contract.Schema()) || !slices.Equal(again.Changes(), l.contract.Changes()) {
		l.Errorf("sealing twice gave two results")
	}
	for _, c := range l.contract.Changes() {
		if !leadsSomewhere(decode(l, l.source), c.Path) {
			l.Errorf("change %+v points at nothing in the source", c)
		}
	}
}

func leadsSomewhere(value any, pointer string) bool {
	for _, step := range strings.Split(pointer, "/")[1:] {
		children, _ := value.(object)
		if items, ok := value.([]any); ok {
			children = object{}
			for i, item := range items {
				children[fmt.Sprint(i)] = item
			}
		}
		child, ok := children[strings.NewReplacer("~1", "/", "~0", "~").Replace(step)]
		if !ok {
			return false
		}
		value = child
	}
	return true
}
