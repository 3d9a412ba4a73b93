# What both plots share. The driver sets `results` and `image` to file names,
# and these arrays, with an element for each panel: rows, titles, metrics,
# units, and contenders as a list of words.
set encoding utf8
set datafile separator tab
across = |rows| > 1 ? 2 : 1
down = (|rows| + 1) / 2
set terminal svg size 560 * across, 330 * down font "sans,12" \
	background "white" noenhanced
set output image

set border 3 linecolor "gray40"
set tics nomirror
set grid ytics linetype 1 linecolor "gray90"

colour(name) = name eq "linkx" ? 0x0b62c4 : name eq "mpi-linkx" ? 0x6aa7e8 : \
	name eq "lnx" ? 0xd9822b : name[1:4] eq "mpi-" ? 0xb5b5b5 : 0x707070
# The median on this line of the results, if it is the one that is asked for.
median(panel, name) = strcol(1) eq rows[panel] && strcol(3) eq name && \
	strcol(4) eq metrics[panel] ? column(5) : NaN

set multiplot layout down, across
