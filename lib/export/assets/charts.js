// Draws the timeline and the heat maps from the data that charts.c writes. Follows flame.js in the
// same script. Names reach the page only as text.

const DOING_COLOURS = ["#3fb56b", "#e5484d", "#6f9fe8", "#e3c065", "#a67ad8", "#4cc2c9", "#b4bac6"];
const HEAT_COLOURS = ["#9dc3ec", "#7ccbd0", "#a6db9a", "#f4dd73", "#f9b455", "#f4803f", "#df4532", "#a5152c"];
const RUN = 0, RUN_QUEUE = 1;
const LANE_HEIGHT = 22, AXIS_HEIGHT = 22, LABEL_WIDTH = 180, SHOWN_MIN = 1000;

function add(parent, tag, attributes, text) {
	return parent.appendChild(create(HTML, tag, attributes, text));
}

// Clears the canvas, and gives it as many pixels as the screen has there.
function startPainting(canvas, height) {
	const pen = canvas.getContext("2d"), style = getComputedStyle(canvas);
	canvas.style.height = `${height}px`;
	canvas.width = canvas.clientWidth * devicePixelRatio;
	canvas.height = height * devicePixelRatio;
	pen.scale(devicePixelRatio, devicePixelRatio);
	pen.font = `12px ${style.fontFamily}`;
	pen.textBaseline = "middle";
	const [ink, faint, rule, wash, card] =
		["ink", "faint", "rule", "wash", "card"].map(name => style.getPropertyValue(`--${name}`));
	return { pen, width: canvas.clientWidth, ink, faint, rule, wash, card };
}

function repaintWhenNeeded(canvas, paint) {
	let width;
	new ResizeObserver(() => canvas.clientWidth !== width && (width = canvas.clientWidth) &&
		requestAnimationFrame(paint)).observe(canvas);
	matchMedia("(prefers-color-scheme: dark)").addEventListener("change", paint);
}

// With enough digits to tell moments apart that are `step` apart.
function formatMoment(time, step, largest = time) {
	const [unit, scale] = [["s", 1e9], ["ms", 1e6]].find(([, scale]) => largest >= scale) ?? ["us", 1e3];
	const decimals = Math.ceil(Math.log10(scale / Math.max(step, 1)) - 1e-9);
	return `${(Math.max(time, 0) / scale).toFixed(Math.max(decimals, 0))} ${unit}`;
}

function paintTimeAxis({ pen, faint }, left, width, y, from, until) {
	const least = (until - from) * 100 / width, power = 10 ** Math.floor(Math.log10(least));
	const step = Math.max([1, 2, 5, 10].map(n => n * power).find(step => step >= least), 1);
	pen.fillStyle = faint;
	pen.textAlign = "left";
	for (let time = Math.ceil(Math.max(from, 0) / step) * step; time < until; time += step) {
		const x = Math.round(left + (time - from) / (until - from) * width);
		const label = formatMoment(time, step, until);
		pen.fillRect(x, y - 7, 1, 14);
		if (x + 4 + pen.measureText(label).width < left + width)
			pen.fillText(label, x + 4, y);
	}
}

function readLane({ name, tid, from, stretches }, texts) {
	return {
		name, tid,
		stretches: stretches.map(([length, doing, stack, syscall, waker, wakerRow]) => ({
			from, until: from += length, length, wakerRow,
			...(Array.isArray(doing) ? { times: doing } : { doing }),
			stack: texts[stack], syscall: texts[syscall], waker: texts[waker],
		})),
	};
}

// The index of the first stretch that ends after `time`.
function searchLane({ stretches }, time) {
	let low = 0, high = stretches.length;
	while (low < high) {
		const middle = low + high >> 1;
		if (stretches[middle].until > time)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

class Timeline {
	constructor(element) {
		const data = JSON.parse(element.querySelector("script").textContent);
		const toolbar = add(element, "div", { class: "toolbar" });
		const legend = add(toolbar, "div", { class: "swatches" });

		Object.assign(this, { whole: data, from: data.from, until: data.until, jumps: [] });
		this.lanes = data.lanes.map(lane => readLane(lane, data.texts));
		data.doings.forEach((name, doing) =>
			add(legend, "span", {}, name).style.setProperty("--colour", DOING_COLOURS[doing]));
		for (const [text, factor] of [["Zoom in", 0.5], ["Zoom out", 2], ["Show all", Infinity]])
			add(toolbar, "button", {}, text).onclick = () => this.zoom(factor);
		this.axis = add(element, "canvas");
		this.scroller = add(element, "div", { class: "lanes" });
		this.canvas = add(this.scroller, "canvas", { tabindex: 0, "aria-label": "Timeline of the threads" });
		this.detail = add(element, "div", { class: "detail" });
		this.listen();
		this.describe();
		repaintWhenNeeded(this.canvas, () => this.paint());
	}

	get width() { return Math.max(this.canvas.clientWidth - LABEL_WIDTH, 1); }
	get pixel() { return (this.until - this.from) / this.width; }
	xOf(time) { return LABEL_WIDTH + (time - this.from) / this.pixel; }

	placeOf({ offsetX, offsetY }) {
		const row = Math.floor(offsetY / LANE_HEIGHT);
		return this.lanes[row] && offsetX >= LABEL_WIDTH ?
			{ row, time: this.from + (offsetX - LABEL_WIDTH) * this.pixel } : undefined;
	}

	listen() {
		const keys = {
			"+": () => this.zoom(0.5), "=": () => this.zoom(0.5), "-": () => this.zoom(2),
			ArrowLeft: () => this.pan(-this.width / 4), ArrowRight: () => this.pan(this.width / 4),
			Enter: () => this.jump(), Escape: () => this.goBack(),
		};
		let dragged = 0;

		this.canvas.onpointerdown = event => {
			dragged = 0;
			this.canvas.setPointerCapture(event.pointerId);
		};
		this.canvas.onpointermove = event => {
			if (event.buttons && (dragged += Math.abs(event.movementX)) > 3)
				this.pan(-event.movementX);
			else
				this.describe(this.placeOf(event));
		};
		this.canvas.onpointerleave = () => this.describe();
		this.canvas.onclick = event => dragged > 3 || this.select(this.placeOf(event));
		this.canvas.ondblclick = () => this.jump();
		this.canvas.onkeydown = event => {
			if (!keys[event.key] || event.ctrlKey || event.metaKey)
				return;
			keys[event.key]();
			event.preventDefault();
			event.stopPropagation();
		};
		this.canvas.addEventListener("wheel", event => {
			if (event.ctrlKey || event.metaKey)
				this.zoom(Math.exp(event.deltaY / 200), this.placeOf(event)?.time);
			else if (Math.abs(event.deltaX) > Math.abs(event.deltaY))
				this.pan(event.deltaX);
			else
				return;
			event.preventDefault();
		}, { passive: false });
	}

	show(from, length) {
		this.from = Math.max(Math.min(from, this.whole.until - length), this.whole.from);
		this.until = this.from + length;
		this.paint();
		this.describe();
	}

	isShown(time) { return time >= this.from && time < this.until; }
	pan(pixels) { this.show(this.from + pixels * this.pixel, this.until - this.from); }

	// The moment `around` stays where it is on the screen.
	zoom(factor, around = this.selected?.time) {
		const old = this.until - this.from;
		const length = Math.min(Math.max(old * factor, SHOWN_MIN), this.whole.until - this.whole.from);
		const fixed = this.isShown(around) ? around : this.from + old / 2;
		this.show(fixed - (fixed - this.from) * length / old, length);
	}

	// The stretch at a place, all of its run, and the wait that it is in or that came last before it.
	lookAt({ row, time }) {
		const { stretches } = this.lanes[row], index = searchLane(this.lanes[row], time);
		if (!(stretches[index]?.from <= time))
			return {};
		let first = index, last = index, wait = index;
		while (stretches[first].doing === RUN && stretches[first - 1]?.doing === RUN)
			first--;
		while (stretches[last].doing === RUN && stretches[last + 1]?.doing === RUN)
			last++;
		while (stretches[wait]?.doing <= RUN_QUEUE)
			wait--;
		return { stretch: stretches[index], from: stretches[first].from, until: stretches[last].until,
			wait: stretches[wait] };
	}

	select(place) {
		const length = this.until - this.from, top = place?.row * LANE_HEIGHT, { scroller } = this;
		this.selected = place;
		if (place)
			scroller.scrollTop = Math.min(Math.max(scroller.scrollTop,
				top + LANE_HEIGHT - scroller.clientHeight), top);
		this.show(!place || this.isShown(place.time) ? this.from : place.time - length / 2, length);
	}

	jump() {
		const wait = this.selected && this.lookAt(this.selected).wait;
		if (!(wait?.wakerRow >= 0))
			return;
		this.jumps.push(this.selected);
		// Just before the wake-up, since an exit is the waker's very last moment.
		const end = this.lanes[wait.wakerRow].stretches.at(-1).until;
		this.select({ row: wait.wakerRow, time: Math.min(wait.until, end) - 1 });
	}

	goBack() { this.select(this.jumps.pop()); }

	describe(place = this.selected) {
		const { stretch, from, until, wait } = place ? this.lookAt(place) : {};
		const title = row => `${this.lanes[row].name}/${this.lanes[row].tid}`, { doings } = this.whole;
		this.detail.replaceChildren();
		if (!stretch)
			return add(this.detail, "p", { class: "stack" }, "Point at a thread to see what it was doing.");
		const what = stretch.times ? "short runs and waits" : stretch.doing <= RUN_QUEUE ?
			doings[stretch.doing] : stretch.syscall ? `blocked in ${stretch.syscall}` : "blocked";
		const line = add(this.detail, "p");
		add(line, "b", {}, title(place.row));
		line.append(` at ${formatMoment(place.time, this.pixel)}: ${what} for ${formatDuration(until - from)}`);
		if (wait?.waker)
			line.append(`; ${wait === stretch ? "" : "last "}woken by ` +
				`${wait.wakerRow >= 0 ? title(wait.wakerRow) : wait.waker} ` +
				`at ${formatMoment(wait.until, this.pixel)}`);
		const buttons = place === this.selected ? [[wait?.wakerRow >= 0, "Go to the waker", this.jump],
			[this.jumps.length, "Back", this.goBack]] : [];
		for (const [, text, action] of buttons.filter(([applies]) => applies))
			add(line, "button", {}, text).onclick = action.bind(this);
		add(this.detail, "p", { class: "stack" }, stretch.times?.flatMap((time, doing) =>
			time ? `${formatShare(time, stretch.length)} ${doings[doing]}` : []).join(", ") ?? stretch.stack);
	}

	// Each column of pixels is divided among what the thread did in it, with running at the bottom.
	paintLane(pen, lane, y) {
		const kinds = DOING_COLOURS.length, columns = Math.ceil(this.width), { pixel } = this;
		const shares = new Float32Array(columns * kinds);
		for (let i = searchLane(lane, this.from); lane.stretches[i]?.from < this.until; i++) {
			const { from, until, length, doing, times } = lane.stretches[i];
			const left = Math.max((from - this.from) / pixel, 0);
			const right = Math.min((until - this.from) / pixel, columns);
			for (let x = Math.floor(left); x < right; x++) {
				const part = Math.min(right, x + 1) - Math.max(left, x);
				if (times)
					times.forEach((time, kind) => shares[x * kinds + kind] += part * time / length);
				else
					shares[x * kinds + doing] += part;
			}
		}
		const height = LANE_HEIGHT - 5, below = new Float32Array(columns);
		DOING_COLOURS.forEach((colour, kind) => {
			pen.fillStyle = colour;
			for (let x = 0, next; x < columns; x = next) {
				const share = shares[x * kinds + kind], start = below[x];
				// The briefest run shows, because it breaks a wait in two.
				const size = Math.min(Math.max(share * height, share && kind === RUN ? 3 : 0), height - start);
				for (next = x; shares[next * kinds + kind] === share && below[next] === start; next++)
					below[next] += size;
				pen.fillRect(LABEL_WIDTH + x, y + 2 + height - start - size, next - x, size);
			}
		});
	}

	paintSelection({ pen, ink, card }) {
		const { row, time } = this.selected, { from, until, wait } = this.lookAt(this.selected);
		const within = time => Math.max(Math.min(this.xOf(time), 1e4), 0), y = row * LANE_HEIGHT;
		pen.beginPath();
		pen.rect(LABEL_WIDTH, 0, this.width, this.lanes.length * LANE_HEIGHT);
		pen.clip();
		pen.strokeStyle = pen.fillStyle = ink;
		pen.lineWidth = 1.5;
		pen.strokeRect(within(from), y + 1.5, within(until) - within(from), LANE_HEIGHT - 4);
		pen.fillRect(this.xOf(time), y, 1, LANE_HEIGHT);
		if (!(wait?.wakerRow >= 0))
			return;
		const x = this.xOf(wait.until), start = (wait.wakerRow + 0.5) * LANE_HEIGHT;
		const down = Math.sign(row - wait.wakerRow), tip = y + LANE_HEIGHT / 2;
		const arrow = new Path2D(`M${x - 1} ${start}V${tip - 8 * down}h-4L${x} ${tip}l5 ${-8 * down}h-4V${start}Z`);
		arrow.arc(x, start, 3.5, 0, 2 * Math.PI);
		pen.strokeStyle = card;
		pen.stroke(arrow);
		pen.fill(arrow);
		pen.beginPath();
		pen.arc(x, start, 3.5, 0, 2 * Math.PI);
		pen.fill();
	}

	paint() {
		const paper = startPainting(this.canvas, this.lanes.length * LANE_HEIGHT), { pen } = paper;
		paintTimeAxis(startPainting(this.axis, AXIS_HEIGHT), LABEL_WIDTH, this.width, AXIS_HEIGHT / 2,
			this.from, this.until);
		this.lanes.forEach((lane, row) => {
			const y = row * LANE_HEIGHT;
			pen.fillStyle = paper.wash;
			if (row === this.selected?.row)
				pen.fillRect(0, y, LABEL_WIDTH - 2, LANE_HEIGHT - 1);
			pen.fillStyle = paper.ink;
			pen.textAlign = "left";
			pen.fillText(lane.name, 4, y + LANE_HEIGHT / 2, LABEL_WIDTH - 66);
			pen.fillStyle = paper.faint;
			pen.textAlign = "right";
			pen.fillText(lane.tid, LABEL_WIDTH - 8, y + LANE_HEIGHT / 2);
			this.paintLane(pen, lane, y);
		});
		if (this.selected)
			this.paintSelection(paper);
	}
}

function addHeatMap(parent, { times, noun, nouns, withParked }, { durations, cells, hottest }) {
	const figure = add(parent, "figure", { class: "heat" }), canvas = add(figure, "canvas");
	const caption = add(figure, "figcaption"), text = add(caption, "span");
	const scale = add(caption, "span", { class: "scale" }, "1 ");
	const rows = durations.length - 1, columns = times.length - 1, left = 58, top = 8;
	const rowHeight = Math.min(Math.floor(240 / rows), 24), bottom = top + rows * rowHeight;
	const hint = `${withParked ? "With parked threads: when" : "When"} the ${nouns} began, and how long they took`;

	for (const colour of HEAT_COLOURS)
		add(scale, "i").style.background = colour;
	scale.append(` ${formatCount(hottest)} a cell`);
	text.textContent = hint;
	canvas.onpointerleave = () => text.textContent = hint;
	canvas.onpointermove = ({ offsetX, offsetY }) => {
		const column = Math.floor((offsetX - left) / (canvas.clientWidth - left) * columns);
		const row = Math.floor((bottom - offsetY) / rowHeight), step = times[1] - times[0];
		const count = cells.find(([x, y]) => x === column && y === row)?.[2];
		text.textContent = !count ? hint : `${formatCount(count)} ${count === 1 ? noun : nouns} of ` +
			`${formatDuration(durations[row])} to ${formatDuration(durations[row + 1])} began between ` +
			`${formatMoment(times[column], step)} and ${formatMoment(times[column + 1], step)}`;
	};
	repaintWhenNeeded(canvas, () => {
		const paper = startPainting(canvas, bottom + AXIS_HEIGHT), { pen, width } = paper;
		const xOf = column => Math.round(left + column * (width - left) / columns);
		// The labels are evenly spaced, and each power of ten has one if there is room.
		const decade = durations.findIndex(duration => /^10*$/.test(duration));
		const rowsADecade = durations.indexOf(durations[decade] * 10) - decade;
		let stride = Math.ceil(24 / rowHeight);
		while (stride < rowsADecade && rowsADecade % stride)
			stride++;
		pen.textAlign = "right";
		for (let row = Math.max(decade, 0) % stride; row <= rows; row += stride) {
			pen.fillStyle = paper.faint;
			pen.fillText(formatDuration(durations[row]), left - 6, bottom - row * rowHeight);
			pen.fillStyle = paper.rule;
			pen.fillRect(left, bottom - row * rowHeight, width - left, 1);
		}
		for (const [column, row, , shade] of cells) {
			pen.fillStyle = HEAT_COLOURS[shade];
			pen.fillRect(xOf(column), bottom - (row + 1) * rowHeight, xOf(column + 1) - xOf(column), rowHeight);
		}
		paintTimeAxis(paper, left, width - left, bottom + AXIS_HEIGHT / 2, times[0], times.at(-1));
	});
}

const timelines = [...document.querySelectorAll(".timeline")].map(element => new Timeline(element));

for (const script of document.querySelectorAll("script.heat-maps")) {
	const data = JSON.parse(script.textContent);
	for (const row of script.closest(".event").querySelectorAll("tr.histogram")) {
		const map = data.maps.find(({ name }) => name === row.previousElementSibling.cells[0].textContent);
		if (!map)
			continue;
		const histogram = row.querySelector("div"), both = add(row.cells[0], "span", { class: "beside" });
		both.append(histogram);
		addHeatMap(both, data, map);
	}
}
