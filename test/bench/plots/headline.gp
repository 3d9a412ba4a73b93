# A bar for each contender. Load style.gp first.
unset key
set style fill solid
set boxwidth 0.7
set yrange [0:*]
set xtics scale 0 font ",11"
label(value) = sprintf(value >= 100 ? "%.0f" : "%.3g", value)

do for [panel = 1:|rows|] {
	names = contenders[panel]
	set title titles[panel] offset 0, 0.5
	set ylabel units[panel]
	set xrange [0.4:words(names) + 0.6]
	set xtics ()
	set for [i = 1:words(names)] xtics add (word(names, i) i)
	plot for [i = 1:words(names)] results \
			using (i):(median(panel, word(names, i))) \
			with boxes linecolor rgb colour(word(names, i)), \
		for [i = 1:words(names)] results \
			using (i):(median(panel, word(names, i))):(label($5)) \
			with labels offset 0, 0.6
}
unset multiplot
