package budget

// overdrafts are the shares that have left the pool. Each principal may have one, so that
// an agent that is slow to finish one principal's answer does not hold up the others.
type overdrafts map[string]*Share

func (o overdrafts) has(s *Share) bool { return o[s.principal] == s }

// allow reports whether a share may be among them with so many more bytes. The largest
// may always grow, and the sum of the others is limited.
func (o overdrafts) allow(s *Share, bytes, limit int) bool {
	var others, largestOther int
	for _, other := range o {
		if other != s {
			others, largestOther = others+other.size, max(largestOther, other.size)
		}
	}
	if o.has(s) && s.size >= largestOther {
		return true
	}
	size := s.size + bytes
	return others+size-max(largestOther, size) <= limit
}
