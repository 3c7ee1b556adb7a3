//! A safe wrapper around as much of <dwell/c.h> as a detector needs.

use std::error::Error;
use std::ffi::{CStr, CString};
use std::os::raw::{c_char, c_void};
use std::ptr::{null, null_mut};

pub type Result<T> = std::result::Result<T, Box<dyn Error>>;

macro_rules! opaque {
    ($($name:ident),*) => { $(#[repr(C)] struct $name([u8; 0]);)* };
}
opaque!(RawAnswer, RawBox, RawFrame, RawModel, RawTask);

#[link(name = "dwell_c")]
extern "C" {
    fn dwell_last_error() -> *const c_char;
    fn dwell_model_load(
        path: *const c_char,
        options: *const c_void,
        model: *mut *mut RawModel,
    ) -> i32;
    fn dwell_model_free(model: *mut RawModel);
    fn dwell_frame_borrow_yuv(
        data: *const c_void,
        bytes: usize,
        form: *const c_char,
        height: i64,
        width: i64,
        row_stride: i64,
        matrix: *const c_char,
        range: *const c_char,
        frame: *mut *mut RawFrame,
    ) -> i32;
    fn dwell_frame_free(frame: *mut RawFrame);
    fn dwell_task_create(
        model: *const RawModel,
        options: *const c_void,
        task: *mut *mut RawTask,
    ) -> i32;
    fn dwell_task_free(task: *mut RawTask);
    fn dwell_task_run(
        task: *const RawTask,
        frame: *const RawFrame,
        options: *const c_void,
        answer: *mut *mut RawAnswer,
    ) -> i32;
    fn dwell_answer_free(answer: *mut RawAnswer);
    fn dwell_answer_box_count(answer: *const RawAnswer, count: *mut usize) -> i32;
    fn dwell_answer_box(answer: *const RawAnswer, index: usize, found: *mut *const RawBox) -> i32;
    fn dwell_box_class(
        found: *const RawBox,
        class_index: *mut i64,
        label: *mut *const c_char,
        score: *mut f64,
    ) -> i32;
    fn dwell_box_corners(found: *const RawBox, corners: *mut f64) -> i32;
}

/// `text` must be null, or end with a zero.
unsafe fn copied(text: *const c_char) -> Option<String> {
    (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
}

fn check(status: i32) -> Result<()> {
    if status == 0 {
        return Ok(());
    }
    // SAFETY: the message lasts until this thread's next failure.
    Err(unsafe { copied(dwell_last_error()) }.unwrap_or_default().into())
}

/// A handle that is freed when it is dropped.
struct Owned<T> {
    raw: *mut T,
    free: unsafe extern "C" fn(*mut T),
}

impl<T> Owned<T> {
    fn new(
        free: unsafe extern "C" fn(*mut T),
        create: impl FnOnce(*mut *mut T) -> i32,
    ) -> Result<Self> {
        let mut raw = null_mut();
        check(create(&mut raw))?;
        Ok(Self { raw, free })
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: nothing else owns the handle.
        unsafe { (self.free)(self.raw) }
    }
}

pub struct Object {
    pub label: Option<String>,
    pub score: f64,
    /// Left, top, right and bottom.
    pub corners: [f64; 4],
}

impl Object {
    fn read(answer: &Owned<RawAnswer>, index: usize) -> Result<Self> {
        let (mut found, mut class_index, mut label) = (null(), 0, null());
        let (mut score, mut corners) = (0.0, [0.0; 4]);
        // SAFETY: the box and its label live as long as the answer.
        unsafe {
            check(dwell_answer_box(answer.raw, index, &mut found))?;
            check(dwell_box_class(found, &mut class_index, &mut label, &mut score))?;
            check(dwell_box_corners(found, corners.as_mut_ptr()))?;
            Ok(Self { label: copied(label), score, corners })
        }
    }
}

pub struct Detector(Owned<RawTask>);

impl Detector {
    pub fn load(path: &str) -> Result<Self> {
        let path = CString::new(path)?;
        // SAFETY: the arguments outlive the calls, and a task keeps what it needs of its model.
        unsafe {
            let model =
                Owned::new(dwell_model_free, |out| dwell_model_load(path.as_ptr(), null(), out))?;
            Owned::new(dwell_task_free, |out| dwell_task_create(model.raw, null(), out)).map(Self)
        }
    }

    pub fn find(&self, nv12: &[u8], width: u16, height: u16) -> Result<Vec<Object>> {
        // SAFETY: Dwell checks the size of `nv12`, which outlives the frame.
        unsafe {
            let frame = Owned::new(dwell_frame_free, |out| {
                dwell_frame_borrow_yuv(
                    nv12.as_ptr().cast(),
                    nv12.len(),
                    "nv12\0".as_ptr().cast(),
                    height.into(),
                    width.into(),
                    0,
                    "bt709\0".as_ptr().cast(),
                    "limited\0".as_ptr().cast(),
                    out,
                )
            })?;
            let answer = Owned::new(dwell_answer_free, |out| {
                dwell_task_run(self.0.raw, frame.raw, null(), out)
            })?;
            let mut count = 0;
            check(dwell_answer_box_count(answer.raw, &mut count))?;
            (0..count).map(|index| Object::read(&answer, index)).collect()
        }
    }
}
