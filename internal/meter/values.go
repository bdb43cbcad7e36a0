package meter

// A charged byte stands for four of real memory. Decoded into an interface, the smallest
// value takes some 60 bytes, and the smallest map that holds one nearly 400.
const (
	// ValueCost is the charge for a decoded JSON value, beyond its text.
	ValueCost = 16
	// ObjectCost is the further charge for a value that is an object.
	ObjectCost = 80
	// MaxDecodeCost bounds [DecodeCost] for one reply or event. No budget has room for
	// the worst that a reply of the largest size could cost.
	MaxDecodeCost = 32 << 20
)

// DecodeCost is the charge for decoding JSON into maps and slices, beyond its bytes.
func DecodeCost(json []byte) (cost int) {
	inString := false
	for i := 0; i < len(json); i++ {
		switch c := json[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case inString:
		case c == '{':
			cost += ObjectCost + ValueCost
		case c == '[' || c == ',':
			cost += ValueCost
		}
	}
	return cost
}
