// Zoom, search and tooltips for each flame graph in the document. Names are untrusted, so they
// reach the document only through textContent.
"use strict";

const SVG = "http://www.w3.org/2000/svg";
const HTML = "http://www.w3.org/1999/xhtml";
const ROW_HEIGHT = 19, TOOLBAR_HEIGHT = 38, MARGIN = 12;
const DRAWN_PIXELS_MIN = 0.3, OUTLINED_PIXELS_MIN = 4, LABELLED_PIXELS_MIN = 26;
const TEXT_PADDING = 9;
const INSET = 0.01; // of the width, on either side of the graph

function create(namespace, tag, attributes = {}, text = "") {
	const element = document.createElementNS(namespace, tag);
	for (const [name, value] of Object.entries(attributes))
		element.setAttribute(name, value);
	element.textContent = text;
	return element;
}

const formatCount = count => count.toLocaleString("en-US");
const formatShare = (part, whole) => `${(100 * part / whole).toFixed(2)}%`;

function formatDuration(nanoseconds) {
	const [unit, scale] = [["s", 1e9], ["ms", 1e6], ["us", 1e3]]
		.find(([, scale]) => nanoseconds >= 0.9995 * scale) ?? ["ns", 1];
	const value = nanoseconds / scale;
	return `${value.toFixed(scale === 1 ? 0 : (value < 99.95) + (value < 9.995))} ${unit}`;
}

function readTable(svg, name) {
	const lines = svg.querySelector(`metadata.${name}`).textContent.split("\n");
	return lines.slice(0, -1).map(line => line.split("\t"));
}

// Each box comes before its children, so its subtree is the boxes up to its `end`.
function readBoxes(svg, names) {
	const path = [];
	const boxes = readTable(svg, "boxes").map(([style, ...numbers], index) => {
		const [name, depth, weight, count, oldWeight, oldCount] = numbers.map(Number);
		const parent = path[depth - 1], width = weight + (oldWeight ?? 0);
		const start = parent ? parent.start + parent.filled : 0;
		if (parent)
			parent.filled += width;
		return path[depth] = { index, end: index + 1, parent, name: names[name], style, depth,
			start, width, filled: 0, weight, count, oldWeight, oldCount };
	});
	for (const box of boxes.slice(1).reverse())
		box.parent.end = Math.max(box.parent.end, box.end);
	return boxes;
}

// Plain text in any letter case, since names are full of brackets and stars; or /a pattern/.
function matcherFor(query) {
	if (/^\/.+\/$/.test(query)) {
		const pattern = new RegExp(query.slice(1, -1));
		return text => pattern.test(text);
	}
	const wanted = query.toLowerCase();
	return text => text.toLowerCase().includes(wanted);
}

// A name, then without what is in its brackets, then without its scopes: the end says the most.
function briefForms(name) {
	let folded = "", depth = name.startsWith("<") ? -1 : 0; // as in Rust's <Type as Trait>::method
	for (const [part] of name.matchAll(/operator(\(\)|[<>=-]+)|->|\(\)|./gsu)) {
		depth -= depth > 0 && (part === ">" || part === ")");
		if (depth <= 0)
			folded += part;
		if ((part === "<" || part === "(") && depth++ === 0)
			folded += "\u2026";
	}
	return [...new Set([name, folded, folded.split("::").at(-1) || folded])];
}

class FlameGraph {
	constructor(svg) {
		this.svg = svg;
		this.graph = svg.querySelector(".graph");
		this.top = Number(this.graph.getAttribute("y"));
		this.names = readTable(svg, "names").map(([text, dso]) => ({ text, dso }));
		this.boxes = readBoxes(svg, this.names);
		this.root = this.focus = this.boxes[0];
		this.formatWeight = svg.dataset.unit === "ns" ? formatDuration : formatCount;
		this.ruler = create(HTML, "canvas").getContext("2d");
		this.ruler.font = getComputedStyle(svg).font;
		if (!this.root.width)
			return;
		this.addControls();
		this.draw();
	}

	addControls() {
		const overlay = create(SVG, "foreignObject", { width: "100%", height: "100%" });
		this.toolbar = create(HTML, "div", { class: "toolbar" });
		this.input = create(HTML, "input", { type: "search", spellcheck: "false",
			placeholder: "Search: text or /regex/", "aria-label": "Search functions" });
		this.found = create(HTML, "span", { class: "found", role: "status" });
		this.zoomed = create(HTML, "span", { class: "zoom" });
		this.reset = create(HTML, "button", {}, "Reset zoom");
		this.tip = create(HTML, "div", { class: "tip", hidden: "" });
		this.toolbar.append(this.input, this.found, this.zoomed, this.reset);
		overlay.append(this.toolbar, this.tip);
		this.svg.append(overlay);

		this.input.addEventListener("input", () => this.search(this.input.value));
		this.reset.addEventListener("click", () => this.zoom(this.root));
		this.graph.addEventListener("click", event => this.zoom(this.boxAt(event) ?? this.focus));
		this.graph.addEventListener("mousemove", event => this.showTip(this.boxAt(event), event));
		this.graph.addEventListener("mouseleave", () => this.showTip());
		window.addEventListener("resize", () => this.draw());
		this.svg.closest("details")?.addEventListener("toggle", () => this.draw());
		window.addEventListener("scroll", () => this.placeToolbar(), { capture: true });
	}

	// The part that can be seen, in the graph's own coordinates. In a page, its parent scrolls.
	visiblePart() {
		const { top, bottom } = this.svg.getBoundingClientRect();
		const pane = this.svg.parentElement?.getBoundingClientRect() ?? { top, bottom };
		return { top: Math.max(pane.top, 0) - top,
			bottom: Math.min(pane.bottom, innerHeight) - top };
	}

	placeToolbar() {
		const { top, bottom } = this.visiblePart();
		const following = Math.min(top, bottom - TOOLBAR_HEIGHT);
		this.toolbar.style.top = `${Math.max(this.top - TOOLBAR_HEIGHT, following)}px`;
	}

	boxAt(event) {
		const frame = this.svg.getBoundingClientRect(), { boxes, focus } = this;
		const depth = Math.floor((event.clientY - frame.top - this.top) / ROW_HEIGHT);
		const across = ((event.clientX - frame.left) / frame.width - INSET) / (1 - 2 * INSET);
		const position = focus.start + Math.min(Math.max(across, 0), 0.9999) * focus.width;
		let box = this.root;

		while (box && box.depth < depth) {
			let child = box.index + 1;
			while (child < box.end && boxes[child].start + boxes[child].width <= position)
				child = boxes[child].end;
			box = child < box.end ? boxes[child] : undefined;
		}
		return box;
	}

	zoom(box) {
		this.focus = box;
		this.showTip();
		this.draw();
	}

	search(query) {
		let matches = () => false;
		this.input.value = query;
		this.badPattern = false;
		try {
			if (query.trim())
				matches = matcherFor(query.trim());
		} catch {
			this.badPattern = true;
		}
		for (const name of this.names)
			name.matches = name !== this.root.name && matches(name.text);
		this.svg.classList.toggle("searching", Boolean(query.trim()));
		this.draw();
	}

	// What lies under a match is counted once, also where it is too narrow to be drawn.
	describeMatches() {
		const sum = { weight: 0, oldWeight: this.root.oldWeight && 0 };
		if (!this.input.value.trim())
			return "";
		if (this.badPattern)
			return "Not a valid pattern";
		for (let i = this.focus.index; i < this.focus.end;) {
			const box = this.boxes[i];
			if (box.name.matches) {
				sum.weight += box.weight;
				sum.oldWeight += box.oldWeight;
			}
			i = box.name.matches ? box.end : i + 1;
		}
		if (!sum.weight && !sum.oldWeight)
			return "No match";
		if (this.root.oldWeight !== undefined)
			return `Matched ${this.describeChange(sum)}`;
		return `Matched ${this.formatWeight(sum.weight)}, ` +
			formatShare(sum.weight, this.focus.weight) +
			(this.focus === this.root ? "" : " of this zoom");
	}

	describeChange({ oldWeight, weight }) {
		const sign = weight < oldWeight ? "-" : "+", distance = Math.abs(weight - oldWeight);
		const growth = !oldWeight ? "new" : !weight ? "gone" :
			sign + formatShare(distance, oldWeight);
		return `${this.formatWeight(oldWeight)} \u2192 ${this.formatWeight(weight)} ` +
			(distance ? `(${sign}${this.formatWeight(distance)}, ${growth})` : "(no change)");
	}

	describe(box) {
		const noun = this.svg.dataset.noun, own = box.width - box.filled;
		if (box.oldWeight !== undefined)
			return [this.describeChange(box),
				`${formatCount(box.oldCount)} \u2192 ${formatCount(box.count)} ${noun}`];
		return [`${this.formatWeight(box.weight)}, ${formatShare(box.weight, this.root.weight)}` +
			` of all; self ${this.formatWeight(own)}`, `${formatCount(box.count)} ${noun}`];
	}

	showTip(box, event) {
		this.tip.hidden = !box;
		if (!box)
			return;
		const lines = [box.name.text, box.name.dso, ...this.describe(box)].filter(Boolean);
		this.tip.replaceChildren(...lines.map(line => create(HTML, "div", {}, line)));
		const frame = this.svg.getBoundingClientRect();
		const { offsetWidth, offsetHeight } = this.tip;
		const x = event.clientX - frame.left, y = event.clientY - frame.top;
		const fitsBelow = y + 18 + offsetHeight < this.visiblePart().bottom;
		this.tip.style.left = `${Math.max(0, Math.min(x + 12, frame.width - offsetWidth - 4))}px`;
		this.tip.style.top = `${Math.max(0, fitsBelow ? y + 18 : y - offsetHeight - 10)}px`;
	}

	shorten(name, pixels) {
		name.forms ??= briefForms(name.text)
			.map(text => ({ text, width: this.ruler.measureText(text).width }));
		const { text, width } = name.forms.find(form => form.width <= pixels) ?? name.forms.at(-1);
		if (width <= pixels)
			return text;
		const letters = [...text];
		const kept = Math.floor(letters.length * pixels / width) - 2;
		return kept > 1 ? `${letters.slice(0, kept).join("")}\u2026` : "";
	}

	styleOf(box) {
		return box.style + (box.name.matches ? " match" : "") +
			(box.depth < this.focus.depth ? " above" : "");
	}

	drawBox(box, x, width) {
		const element = create(SVG, "svg", { x, y: box.depth * ROW_HEIGHT, width,
			height: ROW_HEIGHT, class: this.styleOf(box) });
		element.append(create(SVG, "rect", { width, height: ROW_HEIGHT, rx: 3 }));
		if (width >= LABELLED_PIXELS_MIN)
			element.append(create(SVG, "text", { x: 5, y: 13.5 },
				this.shorten(box.name, width - TEXT_PADDING)));
		return element;
	}

	// Most boxes are slivers. Those of one style share a path, which keeps the document small.
	draw() {
		const { focus, root } = this, drawn = document.createDocumentFragment();
		const pixels = (1 - 2 * INSET) * this.svg.getBoundingClientRect().width;
		const scale = pixels / focus.width, slivers = new Map();
		let deepest = focus.depth;

		for (let box = focus.parent; box; box = box.parent)
			drawn.prepend(this.drawBox(box, 0, pixels));
		for (let i = focus.index; i < focus.end; i++) {
			const box = this.boxes[i], style = this.styleOf(box);
			const x = (box.start - focus.start) * scale, width = box.width * scale;
			if (width < DRAWN_PIXELS_MIN) {
				i = box.end - 1;
				continue;
			}
			if (width >= OUTLINED_PIXELS_MIN)
				drawn.append(this.drawBox(box, x, width));
			else
				slivers.set(style, `${slivers.get(style) ?? ""}M${x.toFixed(2)} ` +
					`${box.depth * ROW_HEIGHT + 0.5}h${(0.85 * width).toFixed(2)}` +
					`v${ROW_HEIGHT - 1}H${x.toFixed(2)}z`);
			deepest = Math.max(deepest, box.depth);
		}
		for (const [style, d] of slivers)
			drawn.append(create(SVG, "path", { class: style, d }));
		this.graph.replaceChildren(drawn);

		const height = this.top + (deepest + 1) * ROW_HEIGHT + MARGIN;
		const standsAlone = this.svg === document.documentElement;
		this.svg.setAttribute("height", standsAlone ? Math.max(height, innerHeight) : height);
		this.placeToolbar();
		this.found.textContent = this.describeMatches();
		this.reset.hidden = focus === root;
		this.zoomed.textContent = focus === root ? "Click a frame to zoom" :
			`${formatShare(focus.width, root.width)} of all: ${focus.name.text}`;
	}
}

const flameGraphs = [...document.querySelectorAll("svg.flame")].map(svg => new FlameGraph(svg));

// "/" searches and Escape undoes the search, then the zoom, of the first graph in view.
document.addEventListener("keydown", event => {
	const inView = flame => flame.visiblePart().bottom > flame.visiblePart().top &&
		!flame.svg.closest("details:not([open])");
	const usable = flameGraphs.filter(flame => flame.input);
	const flame = usable.find(({ input }) => input === event.target) ?? usable.find(inView);
	if (flame && event.key === "/" && event.target !== flame.input) {
		flame.input.focus();
		event.preventDefault();
	} else if (flame && event.key === "Escape") {
		if (flame.input.value)
			flame.search("");
		else
			flame.zoom(flame.root);
	}
});
