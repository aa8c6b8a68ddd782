package inspect

const (
	// batchCost is about a millisecond of hashing, beside which starting a goroutine is nothing.
	batchCost = 1 << 20
	// maxUnchecked bounds the bodies that waiting batches keep in memory.
	maxUnchecked = 16 * batchCost
)

// checker hashes batches of tries on other cores while the search makes more.
// Results are taken in order, so the first try that reaches the goal is the one found.
type checker struct {
	goal      goal
	batch     []explanation
	cost      int
	underWay  []checking
	unchecked int // their cost
	total     int // of every try so far
}

type checking struct {
	cost   int
	result chan *explanation
}

// add returns the first try so far that is known to reach the goal, or nil.
func (c *checker) add(try explanation, cost int) *explanation {
	c.batch = append(c.batch, try)
	c.cost, c.total = c.cost+cost, c.total+cost
	// Most searches end early, so they run ahead only in proportion to how far they have come.
	ahead := min(c.total/4, maxUnchecked)
	if c.cost < min(ahead/4, batchCost) {
		return nil
	}
	return c.check(ahead)
}

// check starts on the batch, and takes results until at most so much is unchecked.
func (c *checker) check(leave int) *explanation {
	batch, result := c.batch, make(chan *explanation, 1)
	c.underWay, c.unchecked = append(c.underWay, checking{c.cost, result}), c.unchecked+c.cost
	c.batch, c.cost = make([]explanation, 0, len(batch)), 0
	go func() { result <- firstToReach(c.goal, batch) }()
	for len(c.underWay) > 0 && (c.unchecked > leave || len(c.underWay[0].result) > 0) {
		oldest := c.underWay[0]
		c.underWay, c.unchecked = c.underWay[1:], c.unchecked-oldest.cost
		if found := <-oldest.result; found != nil {
			return found
		}
	}
	return nil
}

func firstToReach(g goal, tries []explanation) *explanation {
	for _, try := range tries {
		if signing, ok := g.reached(try.Signing); ok {
			return &explanation{signing, try.from}
		}
	}
	return nil
}
