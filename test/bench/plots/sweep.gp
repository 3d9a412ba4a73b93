# A line over the message sizes for each contender. Load style.gp first.
set datafile missing NaN
set logscale xy
# A logarithmic axis has no 0, so the empty message is drawn just left of 1.
empty = 0.25
set xrange [empty / 2:2**27]
set xtics ("0" empty, "8" 8, "256" 256, "4K" 2**12, "64K" 2**16, \
	"1M" 2**20, "64M" 2**26)
set xlabel "bytes"
set key below

do for [panel = 1:|rows|] {
	set title titles[panel]
	set ylabel units[panel]
	plot for [name in contenders[panel]] results \
		using ($2 > 0 ? $2 : empty):(median(panel, name)) \
		with linespoints linewidth 2 pointtype 7 pointsize 0.5 \
		linecolor rgb colour(name) title name
}
unset multiplot
