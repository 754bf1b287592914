package policy

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// maxCost is in CEL's own units: about one for an operation, or for ten bytes
// of text that it reads. Kubernetes gives an expression the same.
const maxCost = 1_000_000

// A condition is a compiled CEL expression.
type condition struct {
	program            cel.Program
	usesArgs, usesName bool
}

func newEnvironment() (*cel.Env, error) {
	object := cel.MapType(cel.StringType, cel.DynType)
	return cel.NewEnv(
		cel.Variable("args", object),
		cel.Variable("caller", cel.StringType),
		cel.Variable("groups", cel.ListType(cel.StringType)),
		cel.Variable("claims", object),
		cel.Variable("upstream", cel.StringType),
		cel.Variable("name", cel.StringType),
		cel.Function("within", cel.MemberOverload("string_within_string",
			[]*cel.Type{cel.StringType, cel.StringType}, cel.BoolType, cel.BinaryBinding(within))),
		cel.Function("string", cel.Overload("exact_to_string", []*cel.Type{exactType}, cel.StringType,
			cel.UnaryBinding(func(v ref.Val) ref.Val { return v.ConvertToType(types.StringType) }))),
		cel.OptionalTypes(),
		cel.CrossTypeNumericComparisons(true),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
		ext.Strings(),
	)
}

func compile(env *cel.Env, expression string) (*condition, error) {
	checked, issues := env.Compile(expression)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		message := first.Message
		if strings.HasPrefix(message, "undeclared reference") {
			message += "; a condition sees args, caller, groups, claims, upstream and name"
		}
		return nil, fmt.Errorf("at %d:%d of the condition: %s", first.Location.Line(), first.Location.Column()+1, message)
	}
	if result := checked.OutputType(); !result.IsAssignableType(cel.BoolType) {
		return nil, fmt.Errorf("a condition must be true or false, but this one gives a value of type %s", result)
	}
	program, err := env.Program(checked, cel.CostLimit(maxCost), cel.EvalOptions(cel.OptOptimize))
	if err != nil {
		return nil, err
	}
	c := &condition{program: program}
	for _, reference := range checked.NativeRep().ReferenceMap() {
		name := strings.TrimPrefix(reference.Name, ".")
		c.usesArgs = c.usesArgs || name == "args"
		c.usesName = c.usesName || name == "name"
	}
	return c, nil
}

// needsRequest reports whether the condition needs what only a request can say.
func (c *condition) needsRequest(t Target) bool {
	return c != nil && (c.usesArgs && t.Kind != Resource || c.usesName && t.Kind == Template)
}

func (c *condition) holds(a *activation) (bool, error) {
	result, _, err := c.program.Eval(a)
	if err != nil {
		return false, err
	}
	holds, ok := result.(types.Bool)
	if !ok {
		return false, errors.New("the condition is neither true nor false")
	}
	return bool(holds), nil
}

// An activation gives CEL a condition's variables, each converted only if it is read.
type activation struct {
	view   *View
	target Target
	args   func() ref.Val
	claims ref.Val
}

func (a *activation) Parent() cel.Activation { return nil }

func (a *activation) ResolveName(name string) (any, bool) {
	switch name {
	case "args":
		return a.args(), true
	case "caller":
		return a.view.caller.Name, true
	case "groups":
		return a.view.caller.Groups, true
	case "claims":
		if a.claims == nil {
			a.claims = value(a.view.claims)
		}
		return a.claims, true
	case "upstream":
		return a.target.Upstream, true
	case "name":
		return a.target.Name, true
	}
	return nil, false
}

var absolute = regexp.MustCompile(`^([A-Za-z]:)?[/\\]`)

// within is file.within(folder), which unlike startsWith resolves "..". If the
// answer depends on the upstream's working folder or operating system, it returns
// an error, which denies the request whatever the rule's effect.
func within(fileValue, folderValue ref.Val) ref.Val {
	file, _ := fileValue.Value().(string) // The overload admits only strings.
	folder, _ := folderValue.Value().(string)
	if !absolute.MatchString(file) || !absolute.MatchString(folder) {
		return types.NewErr("within needs absolute paths")
	}
	if strings.ContainsRune(file, 0) {
		return types.NewErr("within needs a path without a NUL, at which some servers would cut it")
	}
	inside := func(file, folder string) bool {
		return strings.HasPrefix(path.Clean(file)+"/", strings.TrimSuffix(path.Clean(folder), "/")+"/")
	}
	asWindows := func(name string) string { return strings.ReplaceAll(name, `\`, "/") }
	if folder[0] != '/' {
		// Windows ignores case, and ".." does not climb out of a drive.
		file, folder = strings.ToLower(asWindows(file)), strings.ToLower(asWindows(folder))
		if file[0] == '/' || folder[0] == '/' {
			return types.NewErr("within needs a drive letter in both paths, or in neither")
		}
		return types.Bool(file[0] == folder[0] && inside(file[2:], folder[2:]))
	}
	if file[0] != '/' || inside(file, folder) != inside(asWindows(file), folder) {
		return types.NewErr("within needs a path that is written with forward slashes, as its folder is")
	}
	// macOS, and some servers anywhere, ignore case and Unicode normalization in names.
	fold := func(name string) string { return norm.NFC.String(cases.Fold().String(name)) }
	if inside(file, folder) != inside(fold(file), fold(folder)) {
		return types.NewErr("within needs the path to spell its folder exactly, in case and accents")
	}
	return types.Bool(inside(file, folder))
}
