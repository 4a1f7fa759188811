//! The socket between the parent and a decoder process.
//!
//! A message from the parent is one byte. It either carries a file descriptor or is followed by a [`Request`].

use std::fs::File;
use std::io::{self, BufWriter, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, mpsc};

use borsh::BorshDeserialize;
use reeltrace_node::lock;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};

use super::{Reply, Request};

const CONTROL_BYTES: usize = rustix::cmsg_space!(ScmRights(1));

pub enum Message {
    Request(Request),
    File(File),
}

pub fn send_request(mut socket: &UnixStream, request: &Request) -> io::Result<()> {
    socket.write_all(&borsh::to_vec(&(0u8, borsh::to_vec(request)?))?)
}

pub fn send_file(socket: &UnixStream, file: &File) -> io::Result<()> {
    let (mut space, descriptors) = ([MaybeUninit::uninit(); CONTROL_BYTES], [file.as_fd()]);
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    Ok(rustix::net::sendmsg(socket, &[IoSlice::new(&[0])], &mut control, SendFlags::empty()).map(drop)?)
}

pub fn receive_message(mut socket: &UnixStream) -> io::Result<Message> {
    let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    rustix::net::recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::empty())?;
    if let Some(RecvAncillaryMessage::ScmRights(mut descriptors)) = control.drain().next()
        && let Some(descriptor) = descriptors.next()
    {
        return Ok(Message::File(descriptor.into()));
    }
    Ok(Message::Request(borsh::from_slice(&Vec::<u8>::deserialize_reader(&mut socket)?)?))
}

/// The decoder process's end.
pub struct ParentSocket {
    writer: Mutex<BufWriter<UnixStream>>,
    messages: Mutex<mpsc::Receiver<Message>>,
}

impl ParentSocket {
    /// Starts a thread that exits the process when the parent closes the socket, even if the decoder hangs.
    pub fn start(socket: UnixStream) -> io::Result<Self> {
        let (reader, (sender, messages)) = (socket.try_clone()?, mpsc::channel());
        std::thread::spawn(move || {
            while receive_message(&reader).is_ok_and(|message| sender.send(message).is_ok()) {}
            std::process::exit(0);
        });
        Ok(Self { writer: BufWriter::with_capacity(1 << 17, socket).into(), messages: messages.into() })
    }

    pub fn wait_for_message(&self) -> Option<Message> {
        lock(&self.messages).recv().ok()
    }

    pub fn send_reply(&self, reply: &Reply, should_flush: bool) -> io::Result<()> {
        let mut writer = lock(&self.writer);
        borsh::to_writer(&mut *writer, reply)?;
        if should_flush { writer.flush() } else { Ok(()) }
    }

    /// If the parent cannot open the file, it ends this process.
    pub fn request_file(&self, file_index: usize) -> io::Result<File> {
        self.send_reply(&Reply::OpenFile(file_index), true)?;
        match self.wait_for_message() {
            Some(Message::File(file)) => Ok(file),
            _ => Err(io::Error::other("the parent sent no file descriptor")),
        }
    }
}
