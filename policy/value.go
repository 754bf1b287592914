package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"strconv"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// parseObject reads no data as an empty object.
func parseObject(data json.RawMessage) (jsontree.Value, error) {
	if len(data) == 0 {
		return jsontree.Value{Kind: jsontree.Object}, nil
	}
	tree, err := jsontree.Parse(data)
	if err == nil && tree.Kind != jsontree.Object {
		err = errors.New("not a JSON object")
	}
	return tree, err
}

func argumentsValue(arguments json.RawMessage) ref.Val {
	tree, err := parseObject(arguments)
	if err != nil {
		return types.NewErr("cannot read the arguments: %v", err)
	}
	return value(tree)
}

// value converts JSON for CEL, whose own conversion rounds every number to a
// double, and so takes 9007199254740993 for 9007199254740992.
func value(v jsontree.Value) ref.Val {
	switch v.Kind {
	case jsontree.Bool:
		return types.Bool(v.IsTrue())
	case jsontree.String:
		return types.String(v.Text)
	case jsontree.Number:
		return number(v)
	case jsontree.Array:
		items := make([]ref.Val, len(v.Items))
		for i, item := range v.Items {
			items[i] = value(item)
		}
		return types.NewRefValList(types.DefaultTypeAdapter, items)
	case jsontree.Object:
		members := make(map[ref.Val]ref.Val, len(v.Members))
		for _, m := range v.Members {
			members[types.String(m.Key)] = value(m.Value)
		}
		return types.NewRefValMap(types.DefaultTypeAdapter, members)
	default:
		return types.NullValue
	}
}

// number converts by value, not by notation: 5, 5.0 and 0.5e1 are all the int 5.
func number(v jsontree.Value) ref.Val {
	if n, err := strconv.ParseInt(v.Text, 10, 64); err == nil {
		return types.Int(n)
	}
	rat := v.Rat()
	nearest, _ := rat.Float64()
	switch {
	case rat.IsInt() && rat.Num().IsInt64():
		return types.Int(rat.Num().Int64())
	case rat.IsInt() && rat.Num().IsUint64():
		return types.Uint(rat.Num().Uint64())
	case nearest != math.Trunc(nearest):
		return types.Double(nearest)
	}
	return exactNumber{rat}
}

var exactType = types.NewOpaqueType("exact_number").WithTraits(traits.ComparerType)

// An exactNumber is a number that no type of CEL's holds: an integer beyond 64 bits,
// or a fraction that a double would round to an integer. It can be compared
// and written as a string; arithmetic on it is an error.
type exactNumber struct{ rat *big.Rat }

func (e exactNumber) Type() ref.Type { return exactType }
func (e exactNumber) Value() any     { return e.rat }

func (e exactNumber) Compare(other ref.Val) ref.Val {
	var rat *big.Rat
	switch other := other.(type) {
	case exactNumber:
		rat = other.rat
	case types.Int:
		rat = new(big.Rat).SetInt64(int64(other))
	case types.Uint:
		rat = new(big.Rat).SetUint64(uint64(other))
	case types.Double:
		// By its shortest digits, so that the literal 1e30 means ten to the thirty.
		rat, _ = new(big.Rat).SetString(strconv.FormatFloat(float64(other), 'g', -1, 64))
	}
	if rat == nil {
		return types.MaybeNoSuchOverloadErr(other)
	}
	return types.Int(e.rat.Cmp(rat))
}

func (e exactNumber) Equal(other ref.Val) ref.Val {
	return types.Bool(e.Compare(other) == types.IntZero)
}

func (e exactNumber) ConvertToType(to ref.Type) ref.Val {
	if to != types.StringType {
		return types.NewErr("the number does not fit the type %s", to.TypeName())
	}
	digits, _ := e.rat.FloatPrec()
	return types.String(e.rat.FloatString(digits))
}

func (e exactNumber) ConvertToNative(to reflect.Type) (any, error) {
	return nil, fmt.Errorf("the number does not fit the type %v", to)
}
