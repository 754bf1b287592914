// Package bm25 ranks documents for a query of a few words, by BM25F: a term counts
// for more the rarer it is, and the heavier and shorter the field that has it.
package bm25

import (
	"container/heap"
	"iter"
	"math"
)

const (
	// saturation (k1) is how quickly more of the same term stops adding to a score.
	saturation = 1.2
	// lengthNorm (b) is how much a long field counts against its terms.
	lengthNorm = 0.75
	// titleBonus is the share that is added to a score if the query has all of the title.
	titleBonus = 0.5
)

// An Index is immutable, and safe for concurrent use.
type Index struct {
	postings  map[string][]posting
	documents int
}

// A posting is what one term adds to the score of one document.
type posting struct {
	document int32
	score    float32
	// ofTitle is the share of the title's terms that this one is.
	ofTitle float32
}

// New indexes documents. Each has one text for each field, and weights has the
// weight of each field. The first field is the title.
func New(weights []float64, documents [][]string) *Index {
	words := newAnalyzer()
	terms := make([][][]string, len(documents))
	meanLength := make([]float64, len(weights))
	for d, fields := range documents {
		for f, text := range fields {
			terms[d] = append(terms[d], words.terms(text))
			meanLength[f] += float64(len(terms[d][f])) / float64(len(documents))
		}
	}
	x := &Index{postings: map[string][]posting{}, documents: len(documents)}
	frequency := map[string]float64{}
	for d, fields := range terms {
		clear(frequency)
		for f, field := range fields {
			for _, term := range field {
				frequency[term] += weights[f] / (1 - lengthNorm + lengthNorm*float64(len(field))/meanLength[f])
			}
		}
		for term, tf := range frequency {
			p := posting{document: int32(d), score: float32(tf / (saturation + tf))}
			for _, inTitle := range fields[0] {
				if inTitle == term {
					p.ofTitle += 1 / float32(len(fields[0]))
				}
			}
			x.postings[term] = append(x.postings[term], p)
		}
	}
	for _, list := range x.postings {
		rarity := math.Log(1 + (float64(len(documents)-len(list))+0.5)/(float64(len(list))+0.5))
		for i := range list {
			list[i].score *= float32(rarity)
		}
	}
	return x
}

// Search yields the positions of the documents that have any term of the query,
// best first, and the earlier of two equals. It orders only as many as are taken.
func (x *Index) Search(query string) iter.Seq[int] {
	r := ranking{scores: make([]float32, x.documents)}
	seen, ofTitle := map[string]bool{}, make([]float32, x.documents)
	for _, term := range newAnalyzer().terms(query) {
		if seen[term] {
			continue
		}
		seen[term] = true
		for _, p := range x.postings[term] {
			if r.scores[p.document] == 0 {
				r.found = append(r.found, int(p.document))
			}
			r.scores[p.document] += p.score
			ofTitle[p.document] += p.ofTitle
		}
	}
	for _, d := range r.found {
		r.scores[d] *= 1 + titleBonus*ofTitle[d]
	}
	heap.Init(&r)
	return func(yield func(int) bool) {
		for r.Len() > 0 && yield(heap.Pop(&r).(int)) { //nolint:revive // The condition does all the work.
		}
	}
}

// A ranking is a heap of the documents that were found.
type ranking struct {
	found  []int
	scores []float32 // by document
}

func (r *ranking) Len() int      { return len(r.found) }
func (r *ranking) Swap(i, j int) { r.found[i], r.found[j] = r.found[j], r.found[i] }
func (r *ranking) Push(x any)    { r.found = append(r.found, x.(int)) }

func (r *ranking) Less(i, j int) bool {
	a, b := r.found[i], r.found[j]
	return r.scores[a] > r.scores[b] || r.scores[a] == r.scores[b] && a < b
}

func (r *ranking) Pop() any {
	last := r.found[len(r.found)-1]
	r.found = r.found[:len(r.found)-1]
	return last
}
